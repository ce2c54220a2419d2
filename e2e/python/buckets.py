"""Create the lab's buckets: `lake` for Glue's tables, and the table bucket `warehouse` for the REST catalog."""

import os

import boto3

s3 = boto3.client("s3")
# The lab runs this until it succeeds, so the first bucket may be there already.
if not any(bucket["Name"] == "lake" for bucket in s3.list_buckets().get("Buckets", [])):
    s3.create_bucket(Bucket="lake")
# A new SeaweedFS takes one write, then stalls for seconds while it allots volumes. A benchmark must not time that.
for _ in range(3):
    s3.put_object(Bucket="lake", Key="probe", Body=b"probe")
s3.delete_object(Bucket="lake", Key="probe")
boto3.client("s3tables", endpoint_url=os.environ["LAB_S3"]).create_table_bucket(name="warehouse")
