"""S3, or a store that speaks its protocol, as the target."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from docval.core.model import UsageError
from docval.preview import layout
from docval.preview.content_types import content_type
from docval.preview.errors import ServiceError
from docval.preview.hosts.base import FileCounts, Host, Source, Update, View, stages
from docval.preview.hosts.s3_lock import Lock, status_of

if TYPE_CHECKING:
    from types_boto3_s3.type_defs import ObjectTypeDef

T = TypeVar("T")

_THREADS = 8
_DELETES_PER_REQUEST = 1000
_PERMISSIONS = {
    "ListObjectsV2": "s3:ListBucket",
    "GetObject": "s3:GetObject and s3:ListBucket",
    "HeadObject": "s3:GetObject",
    "PutObject": "s3:PutObject",
    "DeleteObject": "s3:DeleteObject",
}


class Bucket(Host):
    """boto3 finds the credentials and the endpoint, as it does for any other tool."""

    def __init__(self, bucket: str, prefix: str) -> None:
        self.name = f"s3://{bucket}/{prefix}"
        self._bucket, self._prefix = bucket, prefix
        config = Config(
            retries={"mode": "standard", "total_max_attempts": 5},
            connect_timeout=15,
            max_pool_connections=_THREADS + 2,
            # Several compatible stores refuse the checksums that boto3 otherwise adds.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            with self._as_service_errors():
                self._client = boto3.session.Session().client("s3", config=config)
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}") from None

    def read(self, path: str) -> bytes | None:
        with self._as_service_errors():
            try:
                reply = self._client.get_object(Bucket=self._bucket, Key=self._prefix + path)
            except self._client.exceptions.NoSuchKey:
                return None
            return reply["Body"].read()

    def files(self, folder: str) -> dict[str, int]:
        return {path: entry["Size"] for path, entry in self._list(folder).items()}

    def folders(self) -> list[str]:
        with self._as_service_errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix, Delimiter="/"
            )
            found = (entry["Prefix"] for page in pages for entry in page.get("CommonPrefixes", []))
            return [prefix.removeprefix(self._prefix).rstrip("/") for prefix in found]

    def update(self, area: str, plan: Callable[[View], Update | None]) -> FileCounts | None:
        key = f"{self._prefix}{layout.STATE}locks/{area.rstrip('/') or 'main'}"
        with self._as_service_errors(), Lock(self._client, self._bucket, key) as lock:
            update = plan(self)
            if update is None:
                return None
            existing = self._list(area) if area else self._list_main()

            def put(path: str) -> bool:
                lock.check()
                return self._put(path, update.write[path], existing.get(path))

            written = sum(sum(_in_parallel(put, paths)) for paths in stages(update.write, existing))
            lock.check()
            # The manifest goes last, so that a sweep finds what an interrupted removal left.
            self._delete([path for path in update.delete if path != area + layout.MANIFEST])
            self._delete([path for path in update.delete if path == area + layout.MANIFEST])
        return FileCounts(written, len(update.write) - written, len(update.delete))

    def _list(self, folder: str, delimiter: str = "") -> dict[str, ObjectTypeDef]:
        with self._as_service_errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + folder, Delimiter=delimiter
            )
            entries = (entry for page in pages for entry in page.get("Contents", []))
            return {entry["Key"].removeprefix(self._prefix): entry for entry in entries}

    def _list_main(self) -> dict[str, ObjectTypeDef]:
        """Everything but the previews, which may be a hundred times as many files."""
        found = self._list("", delimiter="/")
        for folder in self.folders():
            if not layout.preview_number(folder):
                found |= self._list(f"{folder}/")
        return found

    def _put(self, path: str, source: Source, present: ObjectTypeDef | None) -> bool:
        data, key = source(), self._prefix + path
        digest = hashlib.sha256(data).hexdigest()
        if present and present["Size"] == len(data):
            if present["ETag"].strip('"') == hashlib.md5(data, usedforsecurity=False).hexdigest():
                return False
            # In an encrypted bucket the ETag is no MD5.
            stored = self._client.head_object(Bucket=self._bucket, Key=key)["Metadata"]
            if digest in stored.values():
                return False
        self._client.put_object(
            Bucket=self._bucket,
            Key=key,
            Body=data,
            ContentType=content_type(path),
            CacheControl="no-cache",
            Metadata={"sha256": digest},
        )
        return True

    def _delete(self, paths: Sequence[str]) -> None:
        for start in range(0, len(paths), _DELETES_PER_REQUEST):
            keys = [self._prefix + path for path in paths[start : start + _DELETES_PER_REQUEST]]
            try:
                reply = self._client.delete_objects(
                    Bucket=self._bucket,
                    Delete={"Objects": [{"Key": key} for key in keys], "Quiet": True},
                )
                keys = [error["Key"] for error in reply.get("Errors", [])]
            except ClientError:
                pass  # Some stores refuse a batch, for its checksum. One by one shows a real fault.
            _in_parallel(lambda key: self._client.delete_object(Bucket=self._bucket, Key=key), keys)

    @contextmanager
    def _as_service_errors(self) -> Iterator[None]:
        try:
            yield
        except NoCredentialsError:
            raise ServiceError(
                f"{self.name}: no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ) from None
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if status_of(error) == 403 and code in ("AccessDenied", "403"):
                needed = _PERMISSIONS.get(error.operation_name, error.operation_name)
                raise ServiceError(f"{self.name}: the credentials lack {needed}") from None
            raise ServiceError(f"{self.name}: {error}") from None
        except BotoCoreError as error:
            raise ServiceError(f"{self.name}: {error}") from None


def _in_parallel(work: Callable[[str], T], items: Sequence[str]) -> list[T]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
