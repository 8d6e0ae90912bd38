"""Parses the credentials in a URL, so that they are never printed, stored or sent unencrypted.

`urlsplit` cannot do this: users paste secrets without percent-encoding, so a password may
contain `/`, `?`, `#`, `@` or a space.
"""

import re
from urllib.parse import unquote

_MASK = "***"
_URL_START = re.compile(r"[\w+.:-]+://")

# Names of query parameters.
_SIGNATURE_NAME = re.compile(r"(.*[-_.])?(sig|hmac)|.*signature", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    rf"{_SIGNATURE_NAME.pattern}|(.*[-_.])?(key|auth|authorization|jwt|pwd)|.*token"
    r"|.*(secret|passw|credential|(api|app|access|account|auth|private|resource|rl)[-_]?key).*",
    re.IGNORECASE,
)
# These accompany a signature in S3, Cloud Storage, CloudFront and, with `sv`, an Azure SAS.
_SIGNING_NAME = re.compile(
    r"x-(amz|goog)-.*|(awsaccesskey|googleaccess|key-pair-)id|policy|expires", re.IGNORECASE
)
_AZURE_SAS_NAME = re.compile(r"s([eprstv]|pr|rt|ip?|k(oid|tid|[estv]))")

# A bucket has no port, so any colon in its authority starts a password.
_AFTER_BUCKET_SCHEME = r"(?:(?<=s3://)|(?<=s3a://)|(?<=gs://)|(?<=gcs://))"
# In Azure's `container@account`, the part before the @ is no credential.
_NOT_AFTER_AZURE_SCHEME = r"(?<!abfs://)(?<!abfss://)(?<!az://)"


def _compile_user_info(port_end: str, user: str, password_start: str) -> re.Pattern[str]:
    """Match from `://` to the last @ before the host."""
    password = rf"{password_start}(?:(?!://)[^@\n])*"
    return re.compile(
        rf"(?<=://)(?:{_AFTER_BUCKET_SCHEME}{user}*:{password}"
        rf"|{user}*:(?!\d+{port_end}){password}"
        rf"|{_NOT_AFTER_AZURE_SCHEME}{user}+)@(?:[^/@\s]*@)*",
        re.IGNORECASE,
    )


def _compile_query(character: str) -> re.Pattern[str]:
    """Match a URL up to its query, then the query. Outside HTTP, a bare `?` is a wildcard."""
    path = rf"(?:(?!\?){character})*\?"
    return re.compile(rf"(https?://{path}|://{path}(?=[\w.%-]+=))({character}+)", re.IGNORECASE)


_USER_INFO_IN_URL = _compile_user_info("[/?#]", r"[^/:?\[]", "")
_USER_INFO_IN_TEXT = _compile_user_info(
    r"(?:[/?#]|[^\w\s@]+\s|\s(?!\S*@))", r"[^/:?\[\s]", r"(?!\s)"
)
# `user:12/secret@host/path` is also a valid `host:port/path`, so it is masked but never split off.
# It is left as it is where it has a host name, a `key=value` directory or no path after the @.
_PORT_LIKE_USER_INFO = re.compile(
    r"(?<=://)(?<!hdfs://)(?:[^/:?\[\s]+:\d+#[^@\s]*@"
    r"|(?!localhost:)[^/:?\[\s.]+:\d+(?=[/?])(?:(?!://|[/?]\w+=[^=@])[^@\s])*@(?=[\w.-]+[/:]))"
)
_QUERY_IN_URL = _compile_query(".")
_QUERY_IN_TEXT = _compile_query(r"[^\s'\"]")


def redact(url: str) -> str:
    """Return `url` with its user information and query masked. A local path is unchanged."""
    if not _URL_START.match(url):
        return redact_text(url)
    return _mask_credentials(url, _USER_INFO_IN_URL, _QUERY_IN_URL)


def _mask_credentials(text: str, user_info: re.Pattern[str], query: re.Pattern[str]) -> str:
    for pattern in (user_info, _PORT_LIKE_USER_INFO):
        text = pattern.sub(f"{_MASK}@", text)
    return query.sub(rf"\1{_MASK}", text)


def redact_text(text: str, url: str = "") -> str:
    """Mask the credentials of each URL in `text`, and any fragment of the password of `url`.

    A library that misparses `url` quotes such a fragment as a port, a host or a bucket.
    """
    if "://" in text:
        text = text.replace(url, redact(url))
        text = _mask_credentials(text, _USER_INFO_IN_TEXT, _QUERY_IN_TEXT)
    match = _USER_INFO_IN_URL.search(url) or _PORT_LIKE_USER_INFO.search(url)
    user_info = match[0].removesuffix("@") if match else ""
    password = user_info.partition(":")[2] or user_info
    for fragment in filter(None, re.split(r"[/?#@:\s]", f"{password} {unquote(password)}")):
        text = re.sub(rf"(?<!\w){re.escape(fragment)}(?!\w)", _MASK, text)
    return text


def split_user_info(url: str) -> tuple[str, str]:
    """Return the `user:password` of `url`, which may be empty, and `url` without it."""
    if "@" in url and (match := _USER_INFO_IN_URL.search(url)):
        return match[0].removesuffix("@"), url[: match.start()] + url[match.end() :]
    return "", url


def has_credentials(url: str) -> bool:
    """Say whether `url` has user information, or a signature, token or key in its query."""
    return strip_credentials(url) != url


def strip_credentials(url: str) -> str:
    """Return `url` without user information, and without any signature, token or key."""
    return _strip_parameters(url, _CREDENTIAL_NAME, {"exp", "expiry", "nonce", "timestamp", "ts"})


def strip_signature(url: str) -> str:
    """As `strip_credentials`, but keep a token, key or timestamp, which may select the content."""
    return _strip_parameters(url, _SIGNATURE_NAME, set())


def _strip_parameters(url: str, name_pattern: re.Pattern[str], related_names: set[str]) -> str:
    """Remove user information, and any parameters of `name_pattern` with their related ones."""
    url = split_user_info(url)[1]
    if not (query := _QUERY_IN_URL.search(url)):
        return url
    names = {parameter: unquote(parameter.partition("=")[0]) for parameter in query[2].split("&")}
    if not any(map(name_pattern.fullmatch, names.values())):
        return url
    patterns = [name_pattern, _SIGNING_NAME, *([_AZURE_SAS_NAME] if "sv" in names.values() else [])]
    kept = "&".join(
        parameter
        for parameter, name in names.items()
        if not (name in related_names or any(pattern.fullmatch(name) for pattern in patterns))
    )
    return f"{url[: query.start(2)]}{kept}".removesuffix("?")
