from collections.abc import Iterator

import pandas as pd
import pytest
import sqlalchemy as sa


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request: pytest.FixtureRequest, url: str) -> Iterator[sa.Engine]:
    engine = sa.create_engine(url.replace("postgresql", f"postgresql+{request.param}"))
    yield engine
    engine.dispose()


def test_inspection(engine: sa.Engine) -> None:
    inspector = sa.inspect(engine)
    assert "shop" in inspector.get_schema_names()
    assert sorted(inspector.get_table_names("shop")) == ["line_items", "orders"]
    assert inspector.get_view_names("shop") == ["spending"]
    assert "sum(total)" in inspector.get_view_definition("spending", "shop")
    assert inspector.get_pk_constraint("orders", "shop")["constrained_columns"] == ["customer", "placed"]
    assert [(index["name"], index["column_names"]) for index in inspector.get_indexes("orders", "shop")] == [
        ("by_note", ["note"])
    ]
    assert inspector.get_foreign_keys("orders", "shop") == []
    assert inspector.get_table_comment("orders", "shop") == {"text": "one row an order"}
    types = {column["name"]: column["type"].compile(engine.dialect) for column in inspector.get_columns("orders", "shop")}
    assert types == {
        "customer": "INTEGER",
        "placed": "TIMESTAMP WITH TIME ZONE",
        "id": "UUID",
        "note": "TEXT",
        "paid": "BOOLEAN",
        "total": "NUMERIC",
        "extra": "JSON",
        "tags": "TEXT[]",
    }


def test_reflected_table(engine: sa.Engine) -> None:
    items = sa.Table("line_items", sa.MetaData(), schema="shop", autoload_with=engine)
    with engine.begin() as connection:
        connection.execute(items.insert(), [{"k": k, "name": f"item {k}", "price": k / 2} for k in range(5)])
        assert connection.execute(items.update().where(items.c.k == 1).values(price=9.5)).rowcount == 1
        assert connection.execute(items.delete().where(items.c.k.in_([2, 3, 50]))).rowcount == 2
        upsert = sa.dialects.postgresql.insert(items).values(k=4, price=1)
        connection.execute(
            upsert.on_conflict_do_update(index_elements=["k"], set_={"price": items.c.price + upsert.excluded.price})
        )
        assert connection.scalar(sa.select(sa.func.sum(items.c.price)).where(items.c.name.like("item%"))) == 12.5


def test_pandas(engine: sa.Engine) -> None:
    orders = pd.read_sql_table("orders", engine, schema="shop")
    assert (len(orders), orders.total.sum(), orders.placed.min()) == (1000, 625625, pd.Timestamp("2024-01-01 01:00Z"))
    assert sum(len(chunk) for chunk in pd.read_sql("SELECT * FROM spending", engine, chunksize=3)) == 10

    frame = pd.DataFrame({"k": range(2000), "name": "x", "price": [0.5, None] * 1000})
    frame.to_sql("line_items", engine, schema="shop", if_exists="append", index=False)
    pd.testing.assert_frame_equal(pd.read_sql("SELECT k, name, price FROM line_items ORDER BY k", engine), frame)
