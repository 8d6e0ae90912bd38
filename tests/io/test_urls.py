"""Credentials in URLs, and the errors of cloud storage clients."""

from types import SimpleNamespace

import pytest

from daskcluster.errors import InputError, RunError
from daskcluster.io.failures import attempt
from daskcluster.io.urls import has_credentials, redact, redact_text, split_user_info
from daskcluster.pipeline.preflight import _keep_passwords_private
from tests.io.reading import read_all
from tests.io.stores import make_raiser

SECRET_URLS = {
    "s3://KEY:7/SECRET@bucket/a": "s3://***@bucket/a",
    "s3://KEY:/SECRET+@bucket/me@example.org/a": "s3://***@bucket/me@example.org/a",
    "S3://KEY:SECRET?x=1#@bucket": "S3://***@bucket",
    "ftp://me:two SECRET words@host:21/a": "ftp://***@host:21/a",
    "ftp://me:12 SECRET@host/a": "ftp://***@host/a",
    "sftp://me@example.org:p@SECRET@host/a": "sftp://***@host/a",
    "https://SECRET@host/a": "https://***@host/a",
    "https://host/a?X-Amz-Signature=SECRET&b=1": "https://host/a?***",
    "https://host:8443/a?SECRET": "https://host:8443/a?***",
    "abfss://box@account.dfs.core.windows.net/a?sig=SECRET": (
        "abfss://box@account.dfs.core.windows.net/a?***"
    ),
    "simplecache::s3://KEY:SECRET@bucket/a": "simplecache::s3://***@bucket/a",
}
PUBLIC_URLS = [
    "abfss://box@account.dfs.core.windows.net/a",
    "hf://datasets/owner/name@main/a",
    "http://[::1]:80/me@home",
    "http://host:8080/a@b.csv",
    "http://host:8080/user=a@example.org/b.csv",
    "http://data.example.org:8080/me@example.org/b.csv",
    "hdfs://namenode:8020/me@realm/a",
    "s3://bucket/2027-0?/day=1/*",
    "s3://bucket/time=10:30/me@example.org",
    "/data/a:b@c?d=e",
]


@pytest.mark.parametrize(("url", "expected"), SECRET_URLS.items())
def test_credentials_are_masked_alone_and_in_text(url, expected):
    assert redact(url) == redact(expected) == expected
    assert redact_text(f"Cannot read '{url}' now") == f"Cannot read '{expected}' now"
    assert has_credentials(url)


@pytest.mark.parametrize("url", PUBLIC_URLS)
def test_other_urls_are_unchanged(url):
    assert (redact(url), redact_text(url), has_credentials(url)) == (url, url, False)
    assert split_user_info(url) == ("", url)


@pytest.mark.parametrize(
    "message",
    [
        "Cannot list s3://bucket: denied for job@example.org.",
        "Cannot reach tcp://host:8786: refused for job@example.org.",
        "On tcp://host:8786, job@example.org is denied.",
    ],
)
def test_text_after_a_url_is_not_taken_for_a_password(message):
    assert redact_text(message) == message


@pytest.mark.parametrize("prefix", ["https://u:12/", "ftp://u:7/", "sftp://u:123#", "ftp://u:7/a/"])
def test_a_password_that_starts_like_a_port_is_masked(prefix):
    url, expected = f"{prefix}SECRET@h/x", f"{prefix.partition(':')[0]}://***@h/x"
    assert redact(url) == expected
    assert redact_text(f"No {url} or /SECRET@h/x", url) == f"No {expected} or /***@h/x"
    assert split_user_info(url) == ("", url)  # It is still opened as written.


def test_only_a_signature_token_or_key_makes_a_query_a_credential():
    public = ["id", "day", "design", "keyword", "monkey", "author", "ts", "tokenizer"]
    secret = ["sig", "X-Goog-Signature", "access_token", "apiKey", "api_key", "key", "password"]
    actual = [name for name in public + secret if has_credentials(f"https://h/x?a=1&{name}=5")]
    assert actual == secret


def test_a_fragment_of_the_password_that_a_library_quotes_is_masked():
    with pytest.raises(RunError, match=r"Bad port '\*\*\*'"):
        attempt("read", "ftp://me:first/second@host", make_raiser(OSError("Bad port 'first'")))


def test_a_signed_query_is_not_sent_to_a_plain_tcp_scheduler():
    def check(address, url):  # Nothing connects to the address.
        _keep_passwords_private(SimpleNamespace(scheduler=SimpleNamespace(address=address)), [url])

    with pytest.raises(InputError, match=r"a\.csv\?\*\*\* would travel"):
        check("tcp://scheduler.invalid:8786", "https://host/a.csv?sig=SECRET")
    check("tls://scheduler.invalid:8786", "https://host/a.csv?sig=SECRET")
    for url in ("https://host/a.csv?download=true", *PUBLIC_URLS):
        check("tcp://scheduler.invalid:8786", url)


def make_library_raiser(module, name, base=Exception, cause=None, message="failed", **attributes):
    """Return a function of `module` that raises as gcsfs 2026.12 or adlfs 2026.8 does."""
    error_type = type(name, (base,), {"__module__": module, **attributes}) if name else base
    namespace = {"__name__": module, "error": error_type(message), "cause": cause}
    exec("def raise_error(): raise error from cause", namespace)
    return namespace["raise_error"]


AZURE = "azure.core.exceptions"
AZURE_DENIAL = type("HttpResponseError", (Exception,), {"__module__": AZURE, "status_code": 403})()
DENIED, MISSING, FAILED = (InputError, "credentials"), (InputError, "path"), (RunError, "storage")


@pytest.mark.parametrize("operation", ["info", "open"])
@pytest.mark.parametrize(
    ("raiser", "expected", "attempt_count"),
    [
        (make_library_raiser("gcsfs.retry", "HttpError", code=401), DENIED, 1),
        (make_library_raiser("gcsfs.retry", "HttpError", code=503), FAILED, 4),
        (make_library_raiser("gcsfs.retry", "ChecksumError"), FAILED, 4),
        (make_library_raiser("gcsfs.retry", None, OSError, message="Forbidden: b"), DENIED, 1),
        (make_library_raiser("gcsfs.retry", None, ValueError, message="Bad Request"), FAILED, 1),
        (make_library_raiser("google.auth.exceptions", "RefreshError"), DENIED, 1),
        (make_library_raiser(AZURE, "ClientAuthenticationError"), DENIED, 1),
        (make_library_raiser(AZURE, "HttpResponseError", status_code=403), DENIED, 1),
        (make_library_raiser(AZURE, "HttpResponseError", status_code=409), FAILED, 1),
        (make_library_raiser(AZURE, "ResourceNotFoundError", status_code=404), MISSING, 1),
        (make_library_raiser(AZURE, "ServiceRequestError"), FAILED, 4),
        (make_library_raiser("adlfs.spec", None, RuntimeError, AZURE_DENIAL), DENIED, 1),
    ],
)
def test_cloud_client_errors_are_mapped(register_store, operation, raiser, expected, attempt_count):
    store = register_store("gs", {"bucket/a.parquet": b"PAR1"})
    store.errors[operation, "bucket/a.parquet"] = raiser
    with pytest.raises(expected[0], match=f"gs://bucket/a.parquet.* Check the.* {expected[1]}"):
        read_all("gs://bucket/a.parquet")
    if operation == "open":
        assert store.calls.count(("open", "bucket/a.parquet")) == attempt_count


def test_a_programming_error_is_not_taken_for_a_storage_error():
    with pytest.raises(ValueError, match=r"^bug$"):
        attempt("read", "gs://bucket/a", make_raiser(ValueError("bug")))
