//! A table, from PostgreSQL's catalogue.

use polybolt_config::TableName;

use crate::dialect::SqlDialect;
use crate::error::Result;
use crate::session::SqlSession;
use crate::table::{Column, ColumnType, Constraint, IntervalUnit, SqlTable, unique_keys};

/// Bits 1, 2 and 4 of a trigger's type are: for each row, before, and on insert.
const TABLE: &str = "
    SELECT c.oid::text, n.nspname, c.relname, c.relkind::text, c.relrowsecurity::text,
           c.relhasrules::text,
           EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 7 = 7)::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = COALESCE(to_regclass($1), to_regclass($2)) AND c.relkind IN ('r', 'p', 'v', 'f')";

/// Each column's type is followed through domains and arrays, down to a plain one. The query also finds the type of a
/// range's bounds, the relation that has a composite's fields, and the digits that the server's currency has.
const COLUMNS: &str = "
    WITH RECURSIVE types(attnum, oid, typmod, is_array, is_domain, depth) AS (
        SELECT attnum, atttypid, atttypmod, false, false, 0 FROM pg_attribute
        WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               CASE typtype WHEN 'd' THEN typtypmod ELSE typmod END,
               is_array OR typtype <> 'd', is_domain OR typtype = 'd', depth + 1
        FROM types JOIN pg_type t USING (oid)
        WHERE typtype = 'd' OR (typcategory = 'A' AND typstorage <> 'p'))
    SELECT DISTINCT ON (attnum) attname, format_type(atttypid, atttypmod), t.typname,
           CASE t.typname WHEN 'money' THEN scale(0::money::numeric) ELSE typmod END::text,
           (SELECT b.typname FROM pg_range JOIN pg_type b ON b.oid = rngsubtype WHERE rngtypid = t.oid),
           NULLIF(t.typrelid, 0)::text,
           (SELECT format('COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation c
            WHERE c.oid = attcollation AND NOT collisdeterministic),
           is_array::text, (is_domain OR getdatabaseencoding() <> 'UTF8')::text, attnotnull::text,
           (atthasdef OR attidentity <> '' OR is_domain)::text, (attgenerated <> '')::text,
           (getdatabaseencoding() = 'SQL_ASCII')::text,
           (current_setting('server_version_num')::int >= 140000)::text
    FROM types JOIN pg_attribute USING (attnum) JOIN pg_type t USING (oid)
    WHERE attrelid = $1::oid ORDER BY attnum, depth DESC";

const UNIQUE_KEYS: &str = "
    SELECT indexrelid::text, CASE WHEN indpred IS NULL AND indimmediate THEN attname END
    FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) AS place
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]
    WHERE indrelid = $1::oid AND indisunique AND indisvalid ORDER BY NOT indisprimary, indexrelid, place";

const CHECKS: &str = "
    SELECT conname, pg_get_expr(conbin, conrelid), attname FROM pg_constraint
    JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = $1::oid AND contype = 'c' ORDER BY conname, attnum";

/// As text, money is read in the server's locale, where a point may only group digits. So it goes by way of a
/// `numeric`, and never by `COPY`.
const MONEY: &str = "?::decimal";

pub fn describe(session: &mut dyn SqlSession, wanted: &TableName) -> Result<Option<SqlTable>> {
    // A table that was made without quotes has its name in lower case.
    let exact = SqlDialect::Postgres.table(wanted);
    let found = session.select(TABLE, &[&exact, &exact.to_ascii_lowercase()])?.pop();
    let Some([oid, schema, name, table_type, row_security, rules, triggers]) = found else {
        return Ok(None);
    };
    let [row_security, rules, triggers] = [row_security, rules, triggers].map(|is| is == "true");
    let checks = session.select::<3>(CHECKS, &[&oid])?;
    let checks = checks.chunk_by(|one, other| one[0] == other[0]).map(|rows| Constraint {
        name: rows[0][0].clone(),
        sql: rows[0][1].clone(),
        columns: rows.iter().map(|[.., column]| column.clone()).collect(),
    });
    let columns = columns(session, &oid)?;
    let has_money = columns.iter().any(|column| column.conversion.contains(MONEY));
    Ok(Some(SqlTable {
        name: TableName { schema: Some(schema), name },
        columns,
        unique_keys: unique_keys(&session.select(UNIQUE_KEYS, &[&oid])?),
        checks: checks.collect(),
        rewrites_rows: rules || triggers,
        is_view: table_type == "v",
        takes_copy: !rules && !row_security && !has_money,
    }))
}

/// The columns of a table, or the fields of a composite type.
fn columns(session: &mut dyn SqlSession, oid: &str) -> Result<Vec<Column>> {
    let rows = session.select::<14>(COLUMNS, &[oid])?.into_iter();
    rows.map(|row| column(session, row)).collect()
}

fn column(session: &mut dyn SqlSession, row: [String; 14]) -> Result<Column> {
    let [name, declared, plain, modifier, bound, relation, collation, flags @ ..] = row;
    let [is_array, is_unusual, not_null, has_default, generated, counts_bytes, is_14_or_later] =
        flags.map(|is| is == "true");
    let kind = |name: &str, modifier| kind(name, modifier, is_14_or_later);
    let range =
        |bound: &str, many| Some(ColumnType::Range { bound: Box::new(kind(bound, -1)?), many });
    let mut known = match plain.strip_suffix("multirange") {
        _ if !relation.is_empty() => Some(ColumnType::Record(columns(session, &relation)?)),
        Some("num") => range("numeric", true),
        Some("ts") => range("timestamp", true),
        Some("tstz") => range("timestamptz", true),
        Some(bound) => range(bound, true),
        None => range(&bound, false).or_else(|| kind(&plain, modifier.parse().unwrap_or(-1))),
    };
    if counts_bytes && let Some(ColumnType::Text { chars, bytes, .. }) = &mut known {
        *bytes = *chars;
    }
    let is_money = plain == "money";
    let server_parses = known.as_ref().is_none_or(|kind| {
        use ColumnType::*;
        matches!(kind, Json | Interval(_) | Range { .. } | Record(_) | Pairs)
    });
    let value = match (is_money, is_array) {
        (true, true) => format!("{MONEY}[]"),
        (true, false) => MONEY.into(),
        (false, _) => "?".into(),
    };
    let item = known.unwrap_or(ColumnType::text(false));
    Ok(Column {
        name,
        conversion: format!("({value}::{declared} {collation})"),
        kind: if is_array { ColumnType::Array(Box::new(item)) } else { item },
        declared,
        not_null,
        has_default,
        generated,
        needs_validation: server_parses || is_money || is_array || is_unusual,
    })
}

/// A type's modifier is negative if it has none. Lengths and precisions are stored with 4 added.
fn kind(name: &str, modifier: i64, is_14_or_later: bool) -> Option<ColumnType> {
    let size = Some(modifier - 4).filter(|size| *size >= 0);
    let digits = u32::try_from(modifier).map_or(6, |modifier| (modifier & 0xffff).min(6));
    let bits = usize::try_from(modifier).ok();
    let text = |chars, bytes| ColumnType::Text { chars, bytes, nul: false };
    Some(match name {
        "bool" => ColumnType::Bool,
        "int2" => ColumnType::signed(16, false),
        "int4" => ColumnType::signed(32, false),
        "int8" => ColumnType::signed(64, false),
        "oid" => ColumnType::Int { range: 0..=u32::MAX.into(), or_bool: false },
        "float4" | "float8" => {
            ColumnType::Float { single: name == "float4", infinite: true, nan: true }
        }
        "numeric" => ColumnType::Decimal {
            // The scale is a signed number of 11 bits.
            digits: size.map(|n| (n >> 16, ((n & 0x7ff) ^ 1024) - 1024)),
            infinite: size.is_none() && is_14_or_later,
            nan: true,
        },
        "money" => ColumnType::decimal(Some((19, modifier))),
        "text" | "varchar" | "bpchar" => text(size.map_or(usize::MAX, |n| n as usize), usize::MAX),
        "name" => text(63, 63),
        "char" => text(1, 1),
        "bit" => ColumnType::Bits { length: bits.unwrap_or(0)..=bits.unwrap_or(usize::MAX) },
        "varbit" => ColumnType::Bits { length: 0..=bits.unwrap_or(usize::MAX) },
        "bytea" => ColumnType::Bytes { length: 0..=usize::MAX },
        "json" | "jsonb" => ColumnType::Json,
        "date" => ColumnType::Date { wide: true },
        "timestamp" | "timestamptz" => {
            ColumnType::Timestamp { digits, zoned: name == "timestamptz", wide: true }
        }
        "time" | "timetz" => ColumnType::Clock { digits, zoned: name == "timetz" },
        "interval" => ColumnType::Interval(smallest_unit(modifier, digits)),
        "hstore" => ColumnType::Pairs,
        _ => return None,
    })
}

/// The upper half of an interval's modifier has a bit for each unit that the type names.
fn smallest_unit(modifier: i64, digits: u32) -> IntervalUnit {
    use IntervalUnit::*;
    let units = [(12, Second { digits }), (11, Minute), (10, Hour), (3, Day), (1, Month)];
    let named = units.into_iter().find(|(bit, _)| (modifier >> (16 + bit)) & 1 == 1);
    named.map_or(Year, |(_, unit)| unit)
}
