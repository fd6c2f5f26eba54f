"""A lock in a bucket, made of conditional writes. It lapses when its holder is killed."""

from __future__ import annotations

import os
import random
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, Self

from botocore.exceptions import BotoCoreError, ClientError

from docval.preview.errors import ServiceError, log

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

#: Seconds without a renewal after which another publisher takes the lock.
LEASE = 20.0
_LONGEST_WAIT = 1200.0
#: The statuses of a conditional write that another publisher came before.
_LOST = (404, 409, 412)


def status_of(error: ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


class Lock:
    def __init__(self, client: S3Client, bucket: str, key: str) -> None:
        self._client, self._bucket, self._key = client, bucket, key
        self._owner = os.urandom(8).hex()
        #: None while the lock is not ours.
        self._etag: str | None = None
        self._renewed = 0.0
        self._supported = True
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        deadline = time.monotonic() + _LONGEST_WAIT
        while not self._acquire():
            if time.monotonic() > deadline:
                raise ServiceError(f"another publisher has held {self._key} for too long")
            time.sleep(random.uniform(0.1, 0.6))
        if self._supported:
            self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._supported:
            self._done.set()
            self._renewer.join()
            if self._held():
                with suppress(BotoCoreError, ClientError):  # Left there, it lapses.
                    self._client.delete_object(Bucket=self._bucket, Key=self._key)

    def check(self) -> None:
        if self._supported and not self._held():
            raise ServiceError(f"the lock {self._key} lapsed in mid-publish. Try again")

    def _held(self) -> bool:
        return self._etag is not None and time.monotonic() - self._renewed < LEASE

    def _acquire(self) -> bool:
        try:
            return self._write(IfNoneMatch="*") or self._take_over()
        except ClientError as error:
            if status_of(error) != 501:
                raise
        log.warning("This store has no conditional writes: run one publisher per pull request.")
        self._supported = False
        return True

    def _take_over(self) -> bool:
        """Take a lock that has lapsed, or our own, where the reply to a write was lost."""
        try:
            reply = self._client.get_object(Bucket=self._bucket, Key=self._key)
        except self._client.exceptions.NoSuchKey:
            return False
        ours = reply["Body"].read().startswith(self._owner.encode())
        # Both times are the store's, so the clocks of the publishers do not matter.
        now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
        lapsed = (now - reply["LastModified"]).total_seconds() > LEASE + 1
        return (ours or lapsed) and self._write(IfMatch=reply["ETag"])

    def _write(self, **condition: Any) -> bool:
        started = time.monotonic()
        body = f"{self._owner} {started}".encode()
        try:
            reply = self._client.put_object(
                Bucket=self._bucket, Key=self._key, Body=body, **condition
            )
        except ClientError as error:
            if status_of(error) in _LOST and error.response["Error"]["Code"] != "NoSuchBucket":
                return False
            raise
        self._etag, self._renewed = reply["ETag"], started
        return True

    def _renew(self) -> None:
        while self._etag and not self._done.wait(LEASE / 5):
            with suppress(BotoCoreError, ClientError):  # `check` notices when this goes on.
                if not (self._write(IfMatch=self._etag) or self._take_over()):
                    self._etag = None
