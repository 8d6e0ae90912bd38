"""An image that the storage does not return is an error of the job, not a damaged row."""

import errno

import fsspec
import pytest

from daskcluster import cluster_images, load_result
from daskcluster.io.locations import InputFile
from tests.images.samples import BLUE, RED, encoded, stripes

CONTENT = encoded(stripes({RED: 2, BLUE: 1}))


@pytest.fixture
def assert_append_retries(command, tmp_path):
    def check(input_url, deny_access, expected_cause):
        filesystem, _ = fsspec.url_to_fs(input_url)
        filesystem.pipe_file(f"{input_url}/a.png", CONTENT)
        cluster_images(input_url, tmp_path / "model", 2, report=False)
        output = tmp_path / "out"
        arguments = ["assign", input_url, "--model", tmp_path / "model", "-o", output, "--append"]
        assert command(*arguments)[0] == 0
        filesystem.pipe_file(f"{input_url}/denied.png", CONTENT)
        with pytest.MonkeyPatch.context() as patch:
            deny_access(patch)
            status, _, stderr = command(*arguments)
        assert status == 2
        assert f"denied.png: {expected_cause}" in stderr
        assert command(*arguments)[0] == 0
        rows = load_result(output).labels(["path", "cluster"]).to_pylist()
        assert rows == [{"path": name, "cluster": 0} for name in ("a.png", "denied.png")]

    return check


def test_a_local_file_without_read_permission(assert_append_retries, tmp_path):
    (tmp_path / "photos").mkdir()
    open_file = InputFile.open

    def open_unless_denied(file):  # File modes do not bind root, who may run the tests.
        if file.url.endswith("denied.png"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(file)

    assert_append_retries(
        str(tmp_path / "photos"),
        lambda patch: patch.setattr(InputFile, "open", open_unless_denied),
        "Permission denied",
    )


@pytest.mark.parametrize("code", ["AccessDenied", "InvalidObjectState"])
def test_a_denied_or_archived_s3_object(assert_append_retries, s3_bucket, code):
    from aiobotocore.client import AioBaseClient
    from botocore.exceptions import ClientError

    make_api_call = AioBaseClient._make_api_call

    async def call_unless_denied(client, operation, parameters):
        if operation == "GetObject" and parameters["Key"].endswith("denied.png"):
            raise ClientError({"Error": {"Code": code, "Message": code}}, operation)
        return await make_api_call(client, operation, parameters)

    assert_append_retries(
        s3_bucket,
        lambda patch: patch.setattr(AioBaseClient, "_make_api_call", call_unless_denied),
        code,
    )
