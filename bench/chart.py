"""The README's chart: how fast the Avro orders get loaded, here and by the peers."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

from bench.race import Result

# A contender, its label, and whether it is this product.
_BARS = [
    ("avro", "kafka-import: Kafka to a table", True),
    ("avro/export", "kafka-import: Kafka to Parquet", True),
    ("avro/file", "DuckDB: local Parquet file to a table", False),
    ("avro/clickhouse", "ClickHouse: local Avro file to a table", False),
    ("avro/spark", "Spark: Kafka to Parquet", False),
    ("avro/python", "Python consumer: Kafka to a table", False),
]
_WIDTH, _LABELS, _LONGEST, _ROW, _TOP = 760, 280, 390, 30, 44


def chart(results: Mapping[str, Result]) -> str:
    bars = sorted(((results[name].rate, label, ours) for name, label, ours in _BARS if name in results), reverse=True)
    shapes = ['<text x="12" y="26" font-weight="bold">Avro orders loaded in a second (more is better)</text>']
    for place, (rate, label, ours) in enumerate(bars):
        top, length = _TOP + place * _ROW, max(_LONGEST * rate / bars[0][0], 1)
        colour = "#0969da" if ours else "#afb8c1"
        shapes += [
            f'<text x="{_LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + length + 6:.0f}" y="{top + 15}">{round(rate, -3):,.0f}</text>',
        ]
    size = f'width="{_WIDTH}" height="{_TOP + len(bars) * _ROW + 6}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
