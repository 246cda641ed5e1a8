"""Currencies: their decimals, their names in prose, and amounts that are kept in minor units."""

from decimal import Decimal

# From ISO 4217. A currency that is not here is never taken to have two decimals.
_CODES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    2: """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BRL BSD BTN BWP BYN
        BZD CAD CDF CHF CNY COP CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP
        GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL
        MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK
        PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB
        TJS TMT TOP TRY TTD TWD TZS UAH USD UYU UZS VED VES WST XCD XCG YER ZAR ZMW ZWG""",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
DECIMALS = {code: places for places, codes in _CODES.items() for code in codes.split()}
SIGNS = "$\u20ac\u00a3\u00a5\u20b9"
# Patterns, for any letter case. A sign or a name that several currencies share means the commonest.
NAMES = {
    "USD": r"usd|(?:us ?)?\$|(?:us |u\.s\. )?dollars?|d[o\u00f3]lar(?:es)?",
    "EUR": r"euros?|eur|\u20ac",
    "GBP": r"gbp|\u00a3|pounds?(?: sterling)?",
    "JPY": r"jpy|(?:jp)?\u00a5|yen|\u5186",
    "INR": r"inr|\u20b9|rupees?",
    "CAD": r"cad|ca?\$|canadian dollars?",
    "AUD": r"aud|au?\$|australian dollars?",
    "CHF": r"chf|swiss francs?",
    "CNY": r"cny|cn\u00a5|yuan",
    "KWD": r"kwd|kd",
}


def amount(minor_units: int, currency: object) -> str:
    code = str(currency).upper()
    if code not in DECIMALS:
        return f"{minor_units} minor units"
    return f"{Decimal(f'{minor_units}e-{DECIMALS[code]}'):f} {code}"
