"""Currencies, and the signs that shops write for them."""

from lexicon_pipelines.extract.words import terms

CODES = terms("""
    AED, AFN, ALL, AMD, ANG, AOA, ARS, AUD, AWG, AZN, BAM, BBD, BDT, BGN, BHD, BIF, BMD, BND, BOB, BOV, BRL, BSD,
    BTN, BWP, BYN, BZD, CAD, CDF, CHE, CHF, CHW, CLF, CLP, CNY, COP, COU, CRC, CUC, CUP, CVE, CZK, DJF, DKK, DOP,
    DZD, EGP, ERN, ETB, EUR, FJD, FKP, GBP, GEL, GHS, GIP, GMD, GNF, GTQ, GYD, HKD, HNL, HRK, HTG, HUF, IDR, ILS,
    INR, IQD, IRR, ISK, JMD, JOD, JPY, KES, KGS, KHR, KMF, KPW, KRW, KWD, KYD, KZT, LAK, LBP, LKR, LRD, LSL, LYD,
    MAD, MDL, MGA, MKD, MMK, MNT, MOP, MRU, MUR, MVR, MWK, MXN, MXV, MYR, MZN, NAD, NGN, NIO, NOK, NPR, NZD, OMR,
    PAB, PEN, PGK, PHP, PKR, PLN, PYG, QAR, RON, RSD, RUB, RWF, SAR, SBD, SCR, SDG, SEK, SGD, SHP, SLE, SLL, SOS,
    SRD, SSP, STN, SVC, SYP, SZL, THB, TJS, TMT, TND, TOP, TRY, TTD, TWD, TZS, UAH, UGX, USD, USN, UYI, UYU, UYW,
    UZS, VED, VES, VND, VUV, WST, XAF, XCD, XCG, XOF, XPF, YER, ZAR, ZMW, ZWG, ZWL
""")
# Beside a number, these are more often a word or a make than a currency.
CODES_THAT_ARE_WORDS = terms("ALL, AMD, BOB, CUP, GEL, MAD, MOP, PEN, SOS, TOP, CHE, COU, USN, SSP, STN, SVC, SRD")
WITHOUT_CENTS = terms("CLP, COP, HUF, IDR, ISK, JPY, KRW, PYG, UGX, VND, XAF, XOF")  # in shops, if not by ISO 4217

SIGNS = {
    sign: code
    for code, signs in {
        "AED": "د.إ, dhs",
        "AMD": "֏",
        "ARS": "ar$",
        "AUD": "a$, au$, au $",
        "AZN": "₼",
        "BDT": "৳, tk",
        "BGN": "лв",
        "BRL": "r$",
        "CAD": "c$, ca$, can$, cdn$, c $, ca $",
        "CHF": "sfr",
        "CNY": "元, rmb, cn¥",
        "CZK": "kč",
        "EGP": "ج.م, e£",
        "EUR": "€, eur, euro, euros",
        "GBP": "£",
        "GEL": "₾",
        "HKD": "hk$",
        "HRK": "kn",
        "HUF": "ft",
        "IDR": "rp",
        "ILS": "₪, nis",
        "INR": "₹",
        "JPY": "円, jp¥",
        "KES": "ksh",
        "KRW": "₩, 원",
        "KWD": "د.ك, kd",
        "KZT": "₸, тг",
        "MXN": "mx$",
        "MYR": "rm",
        "NGN": "₦",
        "NZD": "nz$",
        "PEN": "s/",
        "PHP": "₱",
        "PLN": "zł",
        "RON": "lei",
        "RSD": "din, дин",
        "RUB": "₽, руб, р, rur",
        "SAR": "ر.س",
        "SGD": "s$, sg$",
        "THB": "฿, บาท",
        "TND": "د.ت, dt",
        "TRY": "₺, tl",
        "TWD": "nt$, ntd",
        "UAH": "₴, грн",
        "USD": "us$, us $, u$s",
        "VND": "₫, đ, vnđ",
    }.items()
    for sign in terms(signs)
}
_DOLLARS = {"us": "USD", "ca": "CAD", "au": "AUD", "nz": "NZD", "sg": "SGD", "hk": "HKD", "tw": "TWD"}
_PESOS = {"mx": "MXN", "ar": "ARS", "cl": "CLP", "co": "COP", "uy": "UYU"}
_ROUBLES = {"ru": "RUB", "by": "BYN"}
# What a sign means in each country. One that is also in SIGNS has that meaning everywhere else.
SHARED_SIGNS = {
    "$": _DOLLARS | _PESOS,
    "¥": {"jp": "JPY", "cn": "CNY"},
    "￥": {"jp": "JPY", "cn": "CNY"},
    "元": {"cn": "CNY", "tw": "TWD", "hk": "HKD"},
    "kr": {"se": "SEK", "no": "NOK", "dk": "DKK", "is": "ISK"},
    ":-": {"se": "SEK"},
    "rs": {"in": "INR", "pk": "PKR", "lk": "LKR", "np": "NPR"},
    "fr": {"ch": "CHF", "li": "CHF"},
    "lei": {"ro": "RON", "md": "MDL"},
    "r": {"za": "ZAR"},
    "руб": _ROUBLES,
    "р": _ROUBLES,
}
