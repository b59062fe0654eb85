"""The sales topic of the examples."""

from decimal import Decimal

from tests.harness.producer import produce
from tests.harness.world import World


def produce_sales(world: World, *sales: tuple[str, str]) -> None:
    """Each sale is a product and its price, made at 2023-11-14 22:13:20 UTC."""
    writer = world.avro_writer(
        product="string",
        price={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
        sale_time={"type": "long", "logicalType": "timestamp-millis"},
    )
    rows = ({"product": product, "price": Decimal(price), "sale_time": 1_700_000_000_000} for product, price in sales)
    produce(world.topic, map(writer.record, rows))
