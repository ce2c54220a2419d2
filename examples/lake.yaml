# Settings for examples/shop.singer. docs/settings.md lists them all.
warehouse: ./lake
default_target_schema: shop
tap_name: tap-shop
streams:
  - name: orders
    partition_by: ["month(placed_at)"]
  - name: customers
    columns:
      - {name: email, pii: tag}
