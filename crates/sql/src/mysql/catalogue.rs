//! A table, from MySQL's or MariaDB's `information_schema`.

use polybolt_config::TableName;

use crate::error::{Result, SqlError};
use crate::session::SqlSession;
use crate::table::{Column, ColumnType, Constraint, SqlTable, unique_keys};

const TABLE: &str = "
    SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ENGINE,
           (SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE)
    FROM information_schema.TABLES t WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?";
const COLUMNS: &str = "
    SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, EXTRA, IS_NULLABLE,
           COLUMN_DEFAULT IS NOT NULL, CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH,
           NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION
    FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?
    ORDER BY ORDINAL_POSITION";
const UNIQUE_KEYS: &str = "
    SELECT INDEX_NAME, IF(SUB_PART IS NULL, COLUMN_NAME, '') FROM information_schema.STATISTICS
    WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND NON_UNIQUE = 0
    ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX";
const CHECKS: &str = "
    SELECT CONSTRAINT_NAME FROM information_schema.TABLE_CONSTRAINTS
    WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND CONSTRAINT_TYPE = 'CHECK' ORDER BY 1";
const TRIGGERS: &str = "
    SELECT TRIGGER_NAME FROM information_schema.TRIGGERS
    WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?
      AND ACTION_TIMING = 'BEFORE' AND EVENT_MANIPULATION = 'INSERT'";

pub fn describe(
    session: &mut dyn SqlSession,
    wanted: &TableName,
    largest_value: usize,
) -> Result<Option<SqlTable>> {
    let [default] = session.select("SELECT DATABASE()", &[])?.pop().unwrap_or_default();
    let names = [wanted.schema.as_deref().unwrap_or(&default), &wanted.name];
    let Some([schema, name, table_type, engine, transactions]) =
        session.select(TABLE, &names)?.pop()
    else {
        return Ok(None);
    };
    let name = TableName { schema: Some(schema), name };
    if transactions == "NO" {
        return Err(SqlError::NoTransactions { table: name, engine });
    }
    let columns = session.select(COLUMNS, &names)?.into_iter();
    let checks = session.select(CHECKS, &names)?.into_iter();
    Ok(Some(SqlTable {
        name,
        columns: columns.map(|row| column(row, largest_value)).collect(),
        unique_keys: unique_keys(&session.select(UNIQUE_KEYS, &names)?),
        checks: checks.map(|[name]| Constraint { name, ..Constraint::default() }).collect(),
        rewrites_rows: table_type == "VIEW" || !session.query(TRIGGERS, &names)?.is_empty(),
        is_view: table_type == "VIEW",
        takes_copy: false,
    }))
}

fn column(row: [String; 12], largest_value: usize) -> Column {
    let [name, plain, declared, charset, extra, nullable, has_default, sizes @ ..] = row;
    let [chars, bytes, precision, scale, digits] = sizes.map(|size| size.parse::<i64>().ok());
    let length = |size: Option<i64>| size.map_or(usize::MAX, |n| n as usize).min(largest_value);
    let integer = |bits: i64| match declared.contains("unsigned") {
        true => ColumnType::Int { range: 0..=(1 << bits) - 1, or_bool: true },
        false => ColumnType::signed(bits as u32, true),
    };
    let digits = digits.unwrap_or(0) as u32;
    let mut needs_validation = matches!(&*plain, "timestamp" | "json");
    let kind = match &*plain {
        "tinyint" => integer(8),
        "smallint" => integer(16),
        "mediumint" => integer(24),
        "int" => integer(32),
        "bigint" => integer(64),
        "bit" => ColumnType::BitField { length: precision.unwrap_or(1).clamp(1, 64) as u32 },
        "year" => ColumnType::Year,
        "decimal" | "float" | "double" => {
            needs_validation = declared.contains("unsigned");
            let single = plain == "float";
            match precision.zip(scale) {
                digits if plain == "decimal" => ColumnType::decimal(digits),
                Some(digits) => ColumnType::ScaledFloat { single, digits },
                None => ColumnType::Float { single, infinite: false, nan: false },
            }
        }
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
            needs_validation = charset != "utf8mb4";
            let bytes = length(bytes.filter(|_| charset.starts_with("utf8")));
            ColumnType::Text { chars: length(chars), bytes, nul: true }
        }
        "binary" => ColumnType::Bytes { length: length(bytes)..=length(bytes) },
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            ColumnType::Bytes { length: 0..=length(bytes) }
        }
        "enum" | "set" => {
            needs_validation = declared.contains('?');
            let choices = choices(&declared);
            if plain == "set" { ColumnType::Set(choices) } else { ColumnType::Choice(choices) }
        }
        "json" => ColumnType::JsonOfDoubles,
        "date" => ColumnType::Date { wide: false },
        "datetime" | "timestamp" => ColumnType::Timestamp { digits, zoned: false, wide: false },
        "time" => ColumnType::Duration { digits },
        // Shapes and vectors, in the server's own binary form.
        _ if ["geom", "point", "linestring", "polygon", "vector"]
            .iter()
            .any(|w| plain.contains(w)) =>
        {
            needs_validation = true;
            ColumnType::Bytes { length: 0..=largest_value }
        }
        _ => {
            needs_validation = true;
            ColumnType::text(true)
        }
    };
    let auto_increments = extra.contains("auto_increment");
    Column {
        // Without the cast, MySQL would compare the bound text with the decimal as floats.
        conversion: match (&*plain, precision, scale) {
            ("decimal", Some(_), Some(scale)) => format!("CAST(? AS DECIMAL(65, {scale}))"),
            _ => "?".into(),
        },
        not_null: nullable == "NO" && !auto_increments,
        has_default: has_default == "1" || plain == "enum",
        generated: extra.contains("VIRTUAL") || extra.contains("STORED"),
        name,
        declared,
        kind,
        needs_validation,
    }
}

/// The texts of `enum('a','it''s')`, or of such a `set`.
fn choices(declared: &str) -> Vec<String> {
    let mut characters = declared.chars().peekable();
    let mut choices = Vec::new();
    while characters.any(|c| c == '\'') {
        let next = || match characters.next()? {
            '\'' => characters.next_if_eq(&'\''),
            '\\' => characters.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                '0' => '\0',
                itself => itself,
            }),
            plain => Some(plain),
        };
        choices.push(std::iter::from_fn(next).collect());
    }
    choices
}
