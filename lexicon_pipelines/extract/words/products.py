"""What shops write around a price."""

from lexicon_pipelines.extract.words import terms

BUY = terms("""
    add to cart, add to basket, add to bag, add to trolley, add to shopping, add to my, add to order, buy now
    buy it now, buy, order now, pre-order, preorder, in den warenkorb, in den einkaufswagen, zum warenkorb hinzufügen
    kaufen, jetzt kaufen, jetzt bestellen, ajouter au panier, acheter, añadir al carrito, añadir a la cesta
    agregar al carrito, agregar al carro, comprar, adicionar ao carrinho, adicionar à sacola, aggiungi al carrello
    acquista, compra, in winkelwagen, in winkelmand, toevoegen aan winkelwagen, bestellen, do koszyka
    dodaj do koszyka, kup teraz, do košíku, do košíka, přidat do košíku, vložit do košíku, pridať do košíka
    vložiť do košíka, koupit, kúpiť, v košarico, dodaj v košarico, u košaricu, dodaj u košaricu, dodaj u korpu, kupi
    kosárba, adaugă în coș, adauga in cos, cumpără, lägg i varukorg, lägg i varukorgen, köp, læg i kurv, køb
    legg i handlekurv, kjøp, lisää ostoskoriin, osta, lisa ostukorvi, į krepšelį, pievienot grozam, ielikt grozā
    sepete ekle, satın al, в корзину, добавить в корзину, купить, купити, до кошика, в кошик, купи, добави в количката
    προσθήκη στο καλάθι, στο καλάθι, αγορά, أضف إلى السلة, הוסף לסל, הוספה לסל, افزودن به سبد, カートに入れる
    カートに追加, 購入, 加入购物车, 加入購物車, 立即购买, 立即購買, 장바구니, 구매하기, 바로구매, thêm vào giỏ
    mua ngay, beli, tambah ke keranjang, หยิบใส่ตะกร้า
""")
PRICE = terms("price, preis, prix, precio, preco, preço, prezzo, prijs, pris, cena, cijena, pret, hinta, fiyat, цена")

# Before a sum, these make it the price that the product used to have, or that its maker suggests.
FORMER = terms("""
    was, rrp, msrp, srp, mrp, m.r.p, list price, original price, original price was, old price, previous price
    originally, compare at, compare at price, retail price, recommended retail price, before, uvp, statt, bisher
    vorher, alter preis, ancien prix, prix conseillé, au lieu de, avant, antes, precio anterior, pvp recomendado
    prezzo di listino, anziché, invece di, adviesprijs, ord. pris, førpris, původní cena, původně, pôvodná cena
    stara cena, cena katalogowa, prp, старая цена, 定価, 原价, 原價, 정가, 소비자가
""")
# These do so only beside a lower price.
REGULAR = terms("""
    regular price, reg, regular, normal price, normaler preis, prix habituel, precio habitual, de, van, 通常価格
""")
# These make it the price that has replaced a higher one beside it.
SALE = terms("""
    sale price, special price, our price, offer price, discount price, discounted price, now, sonderpreis, angebotspreis
    aktionspreis, unser preis, jetzt, prix spécial, prix soldé, precio especial, precio de oferta, ahora
    prezzo speciale, 特別価格, 販売価格, 판매가
""")
FREE_SHIPPING = terms("""
    free shipping, free delivery, kostenloser versand, versandkostenfrei, livraison gratuite, livraison offerte
    envío gratis, frete grátis, spedizione gratuita, gratis verzending, darmowa dostawa, doprava zdarma
""")
# Before a sum, these make it no price of the product's at all.
OTHER_SUM = terms("""
    shipping, delivery, postage, freight, orders, order over, over, above, under, spend, save, saving, savings
    discount, coupon, voucher, cashback, deposit, fee, total, subtotal, cart, basket, instalments, installments
    payments, pay in, finance, financing, monthly, members, member, unit price, lowest price, worth, extra
    warranty, versand, versandkosten, versandkostenfrei, lieferung, sparen, spare, sparst, ersparnis, rabatt
    gutschein, pfand, raten, rate, warenkorb, summe, zwischensumme, grundpreis, livraison, frais, économisez, économie
    remise, panier, éco-participation, éco-part, dont, envío, envio, ahorra, ahorras, ahorro, descuento, cuotas
    carrito, frete, economize, desconto, parcelas, spedizione, risparmi, risparmia, sconto, carrello, verzending
    verzendkosten, bespaar, korting, dostawa, wysyłka, oszczędzasz, rata, raty, najniższa cena, doprava, ušetříte
    ušetríte, sleva, zľava, poštovné, dostava, ušteda, prihranek, frakt, fragt, spara, spar, toimitus, kargo, livrare
    szállítás, доставка, экономия, скидка, выгода, кредит, рассрочка, итого, 送料, 运费, 運費, 배송비, 적립금
""")
# After a sum, these do the same.
OTHER_SUM_AFTER = terms("""
    off, shipping, delivery, postage, discount, cashback, saved, savings, deposit, a month, per month, monthly
    per week, or more, million, billion, versand, versandkosten, rabatt, gespart, sparen, pfand, monatlich, mtl
    pro monat, im monat, de réduction, de remise, d'achat, par mois, de descuento, al mes, de envío, de desconto
    por mês, sem juros, di sconto, al mese, per maand, korting, miesięcznie, měsíčně, mesačne, в месяц
""")
# After a slash or "per", these make a sum a unit price or an instalment.
UNITS = terms("""
    kg, g, l, ml, cl, oz, fl, lb, liter, litre, kilo, count, mo, month, mth, week, wk, monat, mois, mes, mês, mese
    maand, mies, měs, mån, md, kk, кг, л, мес, 月
""")
WITHOUT_TAX = terms("""
    ex vat, ex. vat, exc vat, exc. vat, excl, excluding, ex tax, ex gst, without vat, exkl, zzgl. mwst, ohne mwst
    netto, ht, sin iva, sem iva, iva esclusa, + iva, + vat, bez dph, bez vat, bez pdv, brez ddv, fără tva, без ндс
    + kdv, + tva, + gst, 税抜, 税別
""")

SKU = terms("""
    sku, item no, item number, item code, item #, product code, product number, product no, product id, article number
    article no, art. no, stock code, style #, artikelnummer, artikel-nr, artikelnr, art.-nr, art.nr, art. nr, art-nr
    bestellnummer, bestell-nr, produktnummer, référence, réf, ref, code produit, referencia, referência, código, cód
    código do produto, codice, codice articolo, codice prodotto, cod. art, varenummer, varenr, tuotenumero, tootekood
    kod produktu, nr katalogowy, kód, kód produktu, kód zboží, kód tovaru, šifra, šifra artikla, cikkszám, cod produs
    ürün kodu, stok kodu, артикул, арт, код товара, код товару, код, κωδικός, 商品番号, 商品コード, 品番, 货号
    商品编号, 상품번호, 상품코드
""")
AVAILABILITY = {
    "OutOfStock": terms("""
        out of stock, sold out, currently unavailable, no longer available, not available, unavailable, not in stock
        oos, temporarily out of stock, currently out of stock, ausverkauft, nicht verfügbar, nicht lieferbar
        nicht auf lager, nicht vorrätig, derzeit nicht verfügbar, rupture de stock, en rupture de stock, épuisé
        indisponible, agotado, sin stock, no disponible, esgotado, indisponível, esaurito, non disponibile
        uitverkocht, niet op voorraad, niedostępny, produkt niedostępny, brak w magazynie, vyprodáno, není skladem
        vypredané, nie je skladom, ni na zalogi, rasprodano, stoc epuizat, elfogyott, slut i lager, udsolgt, utsolgt
        loppuunmyyty, tükendi, stokta yok, нет в наличии, немає в наявності, 在庫切れ, 売り切れ, 缺货, 售完, 품절
    """),
    "InStock": terms("""
        in stock, available, available for order, auf lager, lieferbar, sofort lieferbar, verfügbar, sofort verfügbar
        vorrätig, en stock, disponible, em estoque, em stock, disponível, disponibile, op voorraad, dostępny
        w magazynie, skladem, skladom, na sklade, na zalogi, în stoc, in stoc, raktáron, i lager, på lager, varastossa
        stokta var, в наличии, есть в наличии, в наявності, 在庫あり, 有货
    """),
    "PreOrder": terms("pre-order, preorder, vorbestellen, vorbestellbar, précommande, preventa, предзаказ"),
    "BackOrder": terms("backorder, on backorder, backordered, available on backorder"),
}
