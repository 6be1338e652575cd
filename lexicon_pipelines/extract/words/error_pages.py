"""Lists what "not found" pages, login pages and bot walls say. Case, accents and punctuation are not compared."""

from lexicon_pipelines.extract.words import terms

NOT_FOUND = terms("""
not found, not be found, cannot be found, can't be found, couldn't be found, wasn't found, nothing found
nothing was found, page missing, page is missing, no such page, does not exist, doesn't exist, no longer exists
no longer available, page not available, page is not available, page isn't available, page unavailable, has been removed
has been deleted, can't find, cannot find, couldn't find, could not find, can't seem to find, unable to find
didn't find, pagenotfound, nicht gefunden, nichts gefunden, nicht finden, existiert nicht, existiert leider nicht
gibt es nicht, gibt es leider nicht, nicht mehr verfügbar, nicht vorhanden, introuvable, non trouvée, non trouvé
n'existe pas, n'existe plus, n'a pas été trouvée, n'est plus disponible, page inexistante, no encontrada, no encontrado
no se encontró, no se ha encontrado, no se encuentra, no existe, no se puede encontrar, no pudimos encontrar
no hemos encontrado, ya no está disponible, no trobada, no s'ha trobat, no existeix, non atopada, non se atopou
não encontrada, não encontrado, não foi encontrada, não existe, não pode ser encontrada, não encontramos, non trovata
non trovato, non è stata trovata, non esiste, non è più disponibile, negăsită, nu a fost găsită, nu a fost găsit
nu există, pagină inexistentă, niet gevonden, bestaat niet, niet vinden, niet worden gevonden, niet meer beschikbaar
hittades inte, kunde inte hittas, kan inte hittas, finns inte, ikke fundet, findes ikke, kunne ikke findes, ikke funnet
finnes ikke, fant ikke siden, finner ikke siden, fannst ekki, ei löytynyt, ei löydy, ei leitud, nav atrasta
netika atrasta, nerastas, nerasta, nie znaleziono, nie została znaleziona, nie istnieje, nie odnaleziono
nie została odnaleziona, nieznaleziona, nenalezena, nenalezeno, nebyla nalezena, neexistuje, nenájdená, sa nenašla
nebola nájdená, ni mogoče najti, ni najdena, ne obstaja, nije pronađena, nije nađena, ne postoji, nem található
nem létezik, не найдена, не найдено, не найден, не существует, нет такой страницы, такой страницы нет, не знайдено
не знайдена, не існує, не знойдзена, не е намерена, не беше намерена, не съществува, није пронађена, не постоји
не е пронајдена, не е најдена, δεν βρέθηκε, δε βρέθηκε, δεν υπάρχει, bulunamadı, bulunamıyor, mevcut değil, nuk u gjet
nuk ekziston, tidak ditemukan, tidak dapat ditemukan, tidak dijumpai, tidak ditemui, hindi nahanap, hindi natagpuan
hindi makita, hindi mahanap, không tìm thấy, không tồn tại, ვერ მოიძებნა, არ მოიძებნა, غير موجودة, غير موجود
لم يتم العثور, تعذر العثور, پیدا نشد, یافت نشد, وجود ندارد, نہیں ملا, לא נמצא, לא נמצאה, אינו קיים, לא קיים, नहीं मिला
नहीं मिली, मौजूद नहीं, सापडले नाही, आढळले नाही, পাওয়া যায়নি, পাওয়া যায় নি, கிடைக்கவில்லை, காணப்படவில்லை, ไม่พบหน้า
ไม่พบเพจ, 未找到, 找不到, 不存在, 没有找到, 沒有找到, 没找到, 无法找到, 無法找到, 页面丢失, 页面走丢了, 見つかりません
見つかりませんでした, みつかりません, 存在しません, 찾을 수 없습니다, 찾을 수 없음, 존재하지 않습니다, 존재하지 않는
""")

# A heading of these alone leaves it to the text to say what went wrong.
APOLOGIES = terms("""
404, 410, http, error, oops, ooops, oups, ops, ups, whoops, hoppla, oeps, uh, oh, no, sorry, fehler, erreur, erro
errore, eroare, fout, fel, fejl, feil, virhe, viga, kļūda, klaida, błąd, chyba, napaka, greška, hiba, ошибка, помилка
памылка, грешка, σφάλμα, hata, gabim, kesalahan, ralat, lỗi, خطأ, خطا, שגיאה, त्रुटि, ข้อผิดพลาด, 错误, 錯誤, エラー
오류
""")

# What stands around those phrases in a message, as opposed to a headline such as "Lost hiker not found".
FILLERS = terms("""
page, pages, webpage, file, url, document, resource, content, article, post, story, product, item, listing, job, video
link, the, this, that, a, it, we, we're, you, you're, you've, your, are, were, is, was, has, have, looking, for
requested, asked, trying, to, reach, could, can, be, but, looks, like, seems, here, on, server, site, anymore
unfortunately, or, moved, code, status, seite, datei, artikel, produkt, beitrag, inhalt, die, der, das, diese, dieser
dieses, wurde, konnte, konnten, kann, werden, leider, wir, sie, gesuchte, angeforderte, gewünschte, aufgerufene, mehr
ist, entschuldigung, la, le, cette, ce, que, vous, cherchez, recherchez, demandée, est, désolé, produit, página, el
esta, buscas, busca, solicitada, lo, sentimos, producto, artículo, o, você, procura, desculpe, produto, questa, che
cerchi, stai, cercando, richiesta, prodotto, de, deze, het, kan, helaas, sidan, sida, siden, side, denne, den, blev, ble
sivua, lehte, lehekülge, lehekülg, lapa, puslapis, strona, strony, podana, szukana, stránka, stránku, tato, požadovaná
stran, strani, stranica, oldal, az, keresett, страница, страницы, запрашиваемая, такой, товар, извините, к, сожалению
сторінку, сторінка, сторінки, старонка, страницата, η, σελίδα, sayfa, aradığınız, ürün, faqja, halaman, laman, ang
pahina, trang, này, გვერდი, الصفحة, صفحة, على, المطلوبة, هذه, عذرا, صفحه, مورد, نظر, صفحہ, הדף, העמוד, דף, עמוד, पेज
पृष्ठ, पान, পৃষ্ঠা, পৃষ্ঠাটি, পাতা, পাতাটি, পেজ, খুঁজে, பக்கம், 페이지를, 페이지가, 페이지, 페이지입니다, 요청하신
죄송합니다, what, semble, être
""")
# The same, in scripts that have no spaces between words.
UNSPACED_FILLERS = terms("""
页面, 頁面, 网页, 網頁, 您访问的, 你访问的, 您要找的, 您所访问的, 您要的, 该, 該, 此, 抱歉, 很抱歉, 对不起, 對不起, 错误
錯誤, 商品, 文章, ページが, ページは, ページ, お探しの, 指定された, ご指定の, 申し訳ございません, 申し訳ありません
記事が, エラー, 404, ที่คุณต้องการ, ที่ต้องการ, ที่ค้นหา, เว็บ, นี้, ขออภัย, 或者, 或, 已被删除, 已删除
已被刪除, 已刪除, 已经删除, 已下架
""")
# With one of these a message is about the whole page, and not about a list or a file that the page mentions.
PAGE_NOUNS = terms("""
page, webpage, seite, página, pagina, sidan, siden, sivua, strona, strony, stránka, oldal, страница, сторінку, σελίδα
sayfa, halaman, trang
""")
PRODUCT_NOUNS = terms("product, produkt, produit, producto, produto, prodotto, товар")
# A thread or a tag may be named after an error.
POSTS = terms("""
i get, i got, i'm getting, i am getting, i keep, i tried, i have tried, i've tried, when i, can i, how do i, any ideas
for me, help me, thanks in advance, reply, replies, posted by
""")
FORUMS = terms("forum, forums, community, discussions, issue, issues")
TAGS = terms("tag, tags, tagged, category, categories, archive, archives")

# These may also be the subject of an article or of a manual's page.
OUTAGES = terms("""
server error, internal error, runtime error, error 500, 500 error, error 502, error 503, 503 error, http 500, http 503
service unavailable, temporarily unavailable, bad gateway, gateway timeout, try again later, technical difficulties
error occurred while processing your request, under maintenance, down for maintenance, scheduled maintenance
undergoing maintenance, maintenance mode, maintenance in progress, performing maintenance, be back, be right back
back soon, back shortly, serverfehler, wartungsarbeiten, wartungsmodus, erreur serveur, erreur interne, en maintenance
error del servidor, error interno, en mantenimiento, erro interno, em manutenção, errore del server, in manutenzione
serverfout, in onderhoud, błąd serwera, przerwa techniczna, ошибка сервера, технические работы, 服务器错误, 维护中
系统维护, サーバーエラー, メンテナンス中, 서버 오류, 점검 중
""")
OUTAGE_TOPICS = terms("""
maintenance, unavailable, offline, gateway time-out, database error, wartung, mantenimiento, manutenção, manutenzione
onderhoud, メンテナンス
""")
# As a whole heading, only a site that is down says these.
OUTAGE_NOTICES = terms("""
down for maintenance, down for scheduled maintenance, offline for maintenance, unavailable for scheduled maintenance
under maintenance, undergoing maintenance, undergoing scheduled maintenance, maintenance in progress, we'll be back
we will be back, we'll be right back, we will be right back, site temporarily unavailable
website temporarily unavailable
site is temporarily unavailable, website is temporarily unavailable, site is currently unavailable, wir sind bald zurück
wir sind gleich wieder da, wir sind bald wieder da, site en maintenance, maintenance en cours, sitio en mantenimiento
estamos en mantenimiento, site em manutenção, estamos em manutenção, sito in manutenzione, site in onderhoud
website in onderhoud, ведутся технические работы, 维护中, メンテナンス中, 점검 중
""")
OUTAGE_FILLERS = terms("""
500, 502, 503, 504, our, website, service, system, shop, store, currently, temporarily, briefly, now, right, down, some
scheduled, planned, internal, soon, shortly, online, will, we'll, in, few, minute, minutes, moment, на, сайте, 网站
系统, 正在, ただいま, 現在, です, 서비스, 시스템, 입니다
""")
# What a notice tells its visitor, and a manual does not.
COME_BACK = terms("""
please try again, please try later, please come back, check back, back soon, back shortly, back online soon
back online shortly, be right back, we are currently, we're currently, we are performing, we're performing
site is currently, website is currently, site will be available soon, please contact the server administrator
versuchen sie es später, bald wieder, gleich wieder, in kürze wieder, veuillez réessayer, bientôt de retour
volvemos pronto, volveremos pronto, inténtalo de nuevo, inténtelo de nuevo, voltamos em breve, voltaremos em breve
tente novamente, riprova più tardi, torneremo presto, probeer het later, spróbuj ponownie, попробуйте позже
зайдите позже, 请稍后, しばらくお待ち, 잠시 후
""")

LOGIN = terms("""
login, log in, log on, logon, sign in, signin, sign on, signon, anmelden, einloggen, connexion, se connecter
identifiez-vous, iniciar sesión, inicia sesión, inicio de sesión, iniciar sessão, inicia la sessió, entrar, accedi
autentificare, inloggen, logga in, log ind, logg inn, kirjaudu, logi sisse, prisijungti, zaloguj, logowanie, přihlášení
prihlásenie, prijava, bejelentkezés, вход, войти, авторизация, вхід, увійти, σύνδεση, giriş, masuk, đăng nhập
تسجيل الدخول, ورود, התחברות, लॉगिन, เข้าสู่ระบบ, 登录, 登入, ログイン, 로그인
""")

# Walls say these, but a film or a song may be called so too.
CATCHPHRASES = terms("""
are you a robot, are you a human, are you human, robot or human, not a robot, not a bot, kein roboter, pas un robot
geen robot, я не робот, ロボットではありません, 로봇이 아닙니다
""")
# Only a wall says these, unless they label a form's captcha.
CHALLENGES = terms("""
verify you are human, verify you are a human, verify that you are human, verify that you are a human
verify you're human, verifying you are human, confirm you are human, confirm you are a human, confirm that you are human
prove you are human, prove you're human, prove that you are human, you are not a robot, you're not a robot
you are not a bot, you're not a bot, you were a bot, you are a bot, checking your browser, verifying your browser
checking if the site connection is secure, your request is being verified, unusual traffic from your, human verification
bot verification, complete the security check, sie kein roboter, dass sie ein mensch sind, browser wird überprüft
n'êtes pas un robot, que vous êtes humain, que vous êtes un humain, vérification de votre navigateur, no eres un robot
que eres humano, que usted es un ser humano, não é um robô, que você é humano, non sei un robot
di essere un essere umano, geen robot bent, nie jesteś robotem, вы не робот, проверка браузера, ви не робот
robot olmadığınızı, 人机验证
""")
# Under a wall's title, these tell a firewall from a page for members.
REFUSALS = terms("""
blocked by our, blocked by the firewall, blocked by the web application firewall, our firewall, your request was blocked
your request has been blocked, your ip has been blocked, your ip address has been blocked, looks automated
""")
# Walls have these titles, but so may a poem or a page for members.
WALL_TITLES = terms("""
just a moment, one moment please, attention required, access denied, access to this page has been denied
request rejected, you have been blocked, request blocked, security check, security checkpoint, security verification
one more step, captcha, pardon our interruption, robot check, client challenge, ddos protection, verification required
challenge validation, einen moment, nur einen moment, zugriff verweigert, sicherheitsüberprüfung, un instant
accès refusé, un momento, acceso denegado, um momento, acesso negado, ci siamo quasi, even geduld, один момент
доступ ограничен, доступ запрещен, 请稍候, 安全验证, しばらくお待ちください, web page blocked, you are now in line
you are now in the queue
""")

# The rest are segments of paths, without their extensions and punctuation.
HOME_NAMES = terms("""
index, default, home, homepage, frontpage, startseite, accueil, inicio, portada, etusivu, anasayfa
""")
# A home page may have been called so, but so may any other page.
POSSIBLE_HOME_NAMES = terms("main, start, welcome, english, deutsch, francais, espanol")
LANGUAGE_CODES = terms("""
ar, be, bg, bn, ca, cs, da, de, el, en, es, et, fa, fi, fr, gl, he, hi, hr, hu, id, it, ja, ka, ko, lt, lv, mk, mr, ms
nb, nl, no, pl, pt, ro, ru, sk, sl, sq, sr, sv, ta, th, tl, tr, uk, ur, vi, zh
""")
COUNTRY_CODES = terms("""
ae, at, au, br, ch, cl, cn, co, cz, dk, ee, eg, eu, gb, gr, hk, ie, il, in, jp, kr, lu, mx, my, nz, pe, ph, rs, sa, se
sg, si, tw, ua, us, vn, za
""")
NOT_FOUND_NAMES = terms("""
notfound, pagenotfound, filenotfound, productnotfound, 404notfound, 404pagenotfound, 404page, page404, error404
404error, noroute, fehler404, nichtgefunden, seitenichtgefunden, erreur404, pageintrouvable
pagenontrouvee, erro404, errore404, paginanoencontrada, paginanaoencontrada, paginanontrovata, paginanietgevonden
""")
# Deeper in a site these may be an id or a page of a manual.
ERROR_NAMES = terms("404, 410, error, errors, fehler, erreur, erro, errore, errorpage, fehlerseite, genericerror")
ERROR_FOLDERS = terms("page, pages, static, system, site, public, common, errorpages, errordocs, home, shared")
OUTAGE_NAMES = terms("""
servererror, internalservererror, internalerror, serviceunavailable, error500, 500error, error503, 50x, maintenancemode
undermaintenance, sitemaintenance
""")
# These may also be a car's model or a garage's service.
POSSIBLE_OUTAGE_NAMES = terms("500, 502, 503, 504, maintenance, offline, unavailable, wartung, mantenimiento")
LOGIN_NAMES = terms("""
login, logon, signin, signon, wplogin, userlogin, servicelogin, anmelden, connexion
iniciarsesion, entrar, accedi, inloggen, loggain, logowanie, prihlaseni, giris
""")
# Manuals and feature pages have these too.
POSSIBLE_LOGIN_NAMES = terms("sso, authorize, authenticate, auth")
ACCOUNT_NAMES = terms("account, myaccount, password, meinkonto, moncompte, micuenta, minhaconta, mijnaccount")
