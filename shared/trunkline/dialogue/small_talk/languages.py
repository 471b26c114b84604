"""Small talk in other languages. Case and accents do not count."""

NEWS = "alguna novedad"
BACK = "continuemos"
HELP = "ayuda"
GOODBYE = "adiós, au revoir"
DECLINE = "non, nein"
YES = "sí, oui"
THANKS = "gracias, merci, danke"
GREETING = "hola, bonjour, hallo"
PRAISE = "vale"
FILLER = "por favor"
SIGNS = [("greeting", "👋"), ("thanks", "🙏"), ("assent", "👍👌")]
