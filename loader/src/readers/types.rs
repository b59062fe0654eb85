//! Which of PostgreSQL's types stands for each of DuckDB's.

/// A type that PostgreSQL has too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Bytea,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Uuid,
    Json,
}

struct Facts {
    scalar: Scalar,
    /// Its own and its array's.
    oids: [u32; 2],
    /// In `pg_type`, and in SQL.
    names: [&'static str; 2],
    /// -1 if it varies.
    bytes: i16,
    /// DuckDB's types that it stands for. A parameter gets the first.
    of: &'static [&'static str],
}

const fn facts(
    scalar: Scalar,
    oids: [u32; 2],
    names: [&'static str; 2],
    bytes: i16,
    of: &'static [&'static str],
) -> Facts {
    Facts { scalar, oids, names, bytes, of }
}

#[rustfmt::skip]
const TYPES: [Facts; 17] = [
    facts(Scalar::Bool, [16, 1000], ["bool", "boolean"], 1, &["BOOLEAN"]),
    facts(Scalar::Int2, [21, 1005], ["int2", "smallint"], 2, &["SMALLINT", "TINYINT", "UTINYINT"]),
    facts(Scalar::Int4, [23, 1007], ["int4", "integer"], 4, &["INTEGER", "USMALLINT"]),
    facts(Scalar::Int8, [20, 1016], ["int8", "bigint"], 8, &["BIGINT", "UINTEGER"]),
    facts(Scalar::Float4, [700, 1021], ["float4", "real"], 4, &["FLOAT"]),
    facts(Scalar::Float8, [701, 1022], ["float8", "double precision"], 8, &["DOUBLE"]),
    facts(Scalar::Numeric, [1700, 1231], ["numeric", "numeric"], -1, &["DECIMAL", "UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"]),
    facts(Scalar::Text, [25, 1009], ["text", "text"], -1, &["VARCHAR"]),
    facts(Scalar::Bytea, [17, 1001], ["bytea", "bytea"], -1, &["BLOB"]),
    facts(Scalar::Date, [1082, 1182], ["date", "date"], 4, &["DATE"]),
    facts(Scalar::Time, [1083, 1183], ["time", "time without time zone"], 8, &["TIME", "TIME_NS"]),
    facts(Scalar::TimeTz, [1266, 1270], ["timetz", "time with time zone"], 12, &["TIME WITH TIME ZONE"]),
    facts(Scalar::Timestamp, [1114, 1115], ["timestamp", "timestamp without time zone"], 8,
        &["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"]),
    facts(Scalar::TimestampTz, [1184, 1185], ["timestamptz", "timestamp with time zone"], 8,
        &["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"]),
    facts(Scalar::Interval, [1186, 1187], ["interval", "interval"], 16, &["INTERVAL"]),
    facts(Scalar::Uuid, [2950, 2951], ["uuid", "uuid"], 16, &["UUID"]),
    facts(Scalar::Json, [114, 199], ["json", "json"], -1, &["JSON"]),
];

/// Others that clients give their parameters: `varchar`, `char`, `name`, `oid`, and two kinds of array.
const ALIASES: [(u32, u32); 6] = [(1043, 25), (1042, 25), (19, 25), (26, 20), (1015, 1009), (1028, 1016)];
const NESTED: [&str; 5] = ["STRUCT", "MAP", "UNION", "VARIANT", "TUPLE"];

/// A scalar, or a list of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub scalar: Scalar,
    pub is_array: bool,
}

impl Scalar {
    fn facts(self) -> &'static Facts {
        &TYPES[self as usize]
    }

    pub(super) fn oid(self) -> u32 {
        self.facts().oids[0]
    }

    pub(super) fn in_duckdb(self) -> &'static str {
        self.facts().of[0]
    }
}

impl Type {
    pub(super) const TEXT: Self = Self { scalar: Scalar::Text, is_array: false };

    /// What is nested in any other way than a list of scalars becomes JSON, and what is unknown becomes text.
    ///
    /// `catalog.sql` says the same for the columns of tables.
    pub(super) fn of(duckdb: &str) -> Self {
        let (item, is_array) =
            duckdb.rsplit_once('[').filter(|_| duckdb.ends_with(']')).map_or((duckdb, false), |(item, _)| (item, true));
        let name = item.split('(').next().unwrap_or_default();
        if item.ends_with(']') || NESTED.contains(&name) {
            return Self { scalar: Scalar::Json, is_array: false };
        }
        Self {
            scalar: TYPES.iter().find(|facts| facts.of.contains(&name)).map_or(Scalar::Text, |facts| facts.scalar),
            is_array,
        }
    }

    pub(super) fn with_oid(oid: u32) -> Option<Self> {
        let oid = ALIASES.iter().find(|(alias, _)| *alias == oid).map_or(oid, |(_, same)| *same);
        let facts = TYPES.iter().find(|facts| facts.oids.contains(&oid))?;
        Some(Self { scalar: facts.scalar, is_array: facts.oids[1] == oid })
    }

    pub(super) fn oid(self) -> u32 {
        self.scalar.facts().oids[usize::from(self.is_array)]
    }

    pub(super) fn bytes(self) -> i16 {
        if self.is_array { -1 } else { self.scalar.facts().bytes }
    }
}

/// A decimal's precision and scale as PostgreSQL packs them, or -1.
pub(super) fn modifier(duckdb: &str) -> i32 {
    let packed = || {
        let (precision, scale) = duckdb.strip_prefix("DECIMAL(")?.split_once(')')?.0.split_once(',')?;
        Some((precision.parse::<i32>().ok()? << 16 | scale.trim().parse::<i32>().ok()?) + 4)
    };
    packed().unwrap_or(-1)
}

/// For `catalog.sql`: all types as rows, and the names of the nested ones.
pub(super) fn as_sql() -> [(&'static str, String); 2] {
    let row = |Facts { oids: [oid, array], names: [name, sql_name], bytes, of, .. }: &Facts| {
        format!("({oid}, {array}, '{name}', '{sql_name}', {bytes}, ['{}'])", of.join("', '"))
    };
    [("types", TYPES.each_ref().map(row).join(", ")), ("nested", format!("['{}']", NESTED.join("', '")))]
}
