"""Count a namespace's live rows, files and bytes through PyIceberg, and print them as JSON."""

import json
import os
from argparse import ArgumentParser
from collections import Counter

from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.table import Table


def connect(catalog: str) -> Catalog:
    if catalog == "glue":
        # Without a region, PyIceberg would ask the real S3 where the bucket is.
        s3 = {"s3.endpoint": os.environ["LAB_S3"], "s3.region": os.environ["AWS_REGION"]}
        return load_catalog("default", **{"type": "glue", "glue.endpoint": os.environ["LAB_MOTO"], **s3})
    return load_catalog("default", type="sql", uri=catalog)


def count(table: Table, where: str) -> dict[str, int]:
    tasks = list(table.scan().plan_files())
    return {
        # Read, not summed from the manifests, whose counts are the writer's own word.
        "rows": table.scan(where, selected_fields=("id",)).to_arrow().num_rows,
        "data_files": len(tasks),
        "delete_files": len({file.file_path for task in tasks for file in task.delete_files}),
        "bytes": sum(task.file.file_size_in_bytes for task in tasks),
        "metadata_bytes": len(table.io.new_input(table.metadata_location)),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("catalog", help="'glue' for the lab's, or a SQLite URL")
    parser.add_argument("namespace")
    parser.add_argument("--table", help="count only this table")
    parser.add_argument("--where", default="true", help="count only these rows")
    args = parser.parse_args()

    catalog = connect(args.catalog)
    totals: Counter[str] = Counter()
    for name in [(args.namespace, args.table)] if args.table else catalog.list_tables(args.namespace):
        totals.update(count(catalog.load_table(name), args.where))
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
