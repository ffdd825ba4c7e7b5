"""Stores files in one folder of the deployment's private S3 bucket."""

from dataclasses import dataclass
from typing import Any

from ringback_infra.aws import Aws, AwsFailure, Json
from ringback_infra.names import Names


@dataclass(frozen=True)
class BucketFolder:
    """The objects under one prefix in the deployment's S3 bucket."""

    aws: Aws
    names: Names
    prefix: str

    def put(self, key: str, content: bytes) -> None:
        self._call("PutObject", Key=self.prefix + key, Body=content)

    def get(self, key: str) -> bytes | None:
        try:
            return bytes(self._call("GetObject", Key=self.prefix + key)["Body"])
        except AwsFailure as failure:
            if failure.code == "NoSuchKey":
                return None
            raise

    def delete(self, key: str) -> None:
        self._call("DeleteObject", Key=self.prefix + key)

    def stored(self) -> list[str]:
        """Returns the keys of all the objects in this folder, without its prefix."""
        keys: list[str] = []
        resuming: dict[str, str] = {}
        while True:
            page = self._call("ListObjectsV2", Prefix=self.prefix, **resuming)
            keys += [each["Key"].removeprefix(self.prefix) for each in page.get("Contents", ())]
            if not page["IsTruncated"]:
                return keys
            resuming = {"ContinuationToken": page["NextContinuationToken"]}

    def _call(self, operation: str, **parameters: Any) -> Json:
        """Calls an S3 operation on the bucket, which must belong to the deployment's account."""
        # Buckets' names are global, so a stranger could have taken this one.
        ours = {"Bucket": self.names.bucket, "ExpectedBucketOwner": self.names.account}
        return self.aws.call("s3", operation, **ours, **parameters)
