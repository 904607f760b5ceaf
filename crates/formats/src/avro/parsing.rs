//! From a schema's text, through apache-avro, to a [`Schema`].

use std::collections::HashMap;

use apache_avro::schema as parsed;
use apache_avro::schema::{
    FixedSchema, InnerDecimalSchema, RecordField, Schema as Parsed, UuidSchema,
};
use apache_avro::validator::{
    self, EnumSymbolNameValidator, RecordFieldNameValidator, SchemaNameValidator,
    SchemaNamespaceValidator,
};
use polybolt_core::value::json::{self, Mode};
use serde_json::{Value as Json, json};

use super::dialect::{INNER_KEYS, strict};
use super::schema::{Field, LogicalType, Name, Schema, Type, TypeId};
use crate::mismatch::SchemaError;

/// The key that a field's default is moved to while the parser runs.
///
/// Registries hold schemas with invalid defaults. The parser would refuse those, though reading the data does not need
/// them.
const HIDDEN_DEFAULT: &str = "polybolt.default";

impl Schema {
    /// Parses a schema. `references` must be in dependency order: each comes after those that it refers to.
    pub fn parse(text: &str, references: &[&str]) -> Result<Self, SchemaError> {
        // Only the first call sets them.
        let _ = validator::set_schema_name_validator(Box::new(AnyName));
        let _ = validator::set_schema_namespace_validator(Box::new(AnyName));
        let _ = validator::set_record_field_name_validator(Box::new(AnyName));
        let _ = validator::set_enum_symbol_name_validator(Box::new(AnyName));
        // The parser takes a record's fields in order, but not a list of schemas. So they are wrapped in a record.
        let mut fields = Vec::new();
        for (index, mut schema) in strict(&[references, &[text]].concat())?.into_iter().enumerate()
        {
            hide_defaults(&mut schema);
            fields.push(json!({"name": format!("_{index}"), "type": schema}));
        }
        let connect = crate::debezium::of_avro(fields.iter().map(|field| &field["type"]));
        let all = Parsed::parse(json!({"type": "record", "name": "__all", "fields": fields}));
        let mut table = TypeTable::default();
        let all = table.add(&all.map_err(|error| SchemaError::Avro(Box::new(error)))?)?;
        let root = match std::mem::replace(&mut table.types[all], Type::Null) {
            Type::Record(_, fields) => fields.last().map_or(all, |field| field.kind),
            _ => all,
        };
        Ok(Self { types: table.types, root, connect })
    }

    /// Checks that each field's default is of its type.
    pub fn check_defaults(&self) -> Result<(), SchemaError> {
        for kind in &self.types {
            let Type::Record(name, fields) = kind else { continue };
            for field in fields.iter().filter(|field| field.default.is_some()) {
                self.default_of(field).map_err(|source| SchemaError::Default {
                    field: format!("{}.{}", name.full, field.name),
                    source,
                })?;
            }
        }
        Ok(())
    }
}

/// Checks that each decimal in a schema's text is valid. Avro silently treats an invalid one as plain bytes.
pub fn check_decimals(text: &str) -> Result<(), SchemaError> {
    let mut waiting: Vec<Json> = vec![serde_json::from_str(text)?];
    while let Some(schema) = waiting.pop() {
        if schema["logicalType"] == "decimal"
            && !matches!(Parsed::parse(schema.clone()), Ok(Parsed::Decimal(_)))
        {
            return Err(SchemaError::Decimal(schema.to_string()));
        }
        match schema {
            Json::Array(inner) => waiting.extend(inner),
            Json::Object(mut schema) => {
                waiting.extend(INNER_KEYS.iter().filter_map(|key| schema.remove(*key)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Accepts any name, as Confluent's registry does. The namespaces of change-capture tools often have hyphens.
struct AnyName;

impl SchemaNameValidator for AnyName {
    fn validate(&self, name: &str) -> apache_avro::AvroResult<usize> {
        Ok(name.rfind('.').map_or(0, |dot| dot + 1))
    }
}

impl SchemaNamespaceValidator for AnyName {
    fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
        Ok(())
    }
}

fn hide_defaults(schema: &mut Json) {
    match schema {
        Json::Array(branches) => {
            for branch in branches {
                hide_defaults(branch);
            }
        }
        Json::Object(schema) => {
            let fields = schema.get_mut("fields").and_then(Json::as_array_mut);
            for field in fields.into_iter().flatten().filter_map(Json::as_object_mut) {
                if let Some(default) = field.remove("default") {
                    field.insert(HIDDEN_DEFAULT.to_owned(), default);
                }
            }
            for key in INNER_KEYS {
                if let Some(inner) = schema.get_mut(key) {
                    hide_defaults(inner);
                }
            }
        }
        _ => {}
    }
}

#[derive(Default)]
struct TypeTable {
    types: Vec<Type>,
    named: HashMap<parsed::Name, TypeId>,
}

impl TypeTable {
    fn add(&mut self, schema: &Parsed) -> Result<TypeId, SchemaError> {
        if let Parsed::Ref { name } = schema {
            let known = self.named.get(name).copied();
            return known.ok_or_else(|| SchemaError::Undefined(name.fullname(None)));
        }
        let id = self.types.len();
        self.types.push(Type::Null);
        self.types[id] = self.lower(schema, id)?;
        Ok(id)
    }

    fn lower(&mut self, schema: &Parsed, id: TypeId) -> Result<Type, SchemaError> {
        Ok(match schema {
            Parsed::Null | Parsed::Ref { .. } => Type::Null,
            Parsed::Boolean => Type::Bool,
            Parsed::Int => Type::Int(None),
            Parsed::Date => Type::Int(Some("days")),
            Parsed::TimeMillis => Type::Int(Some("milliseconds")),
            Parsed::Long => Type::Long(None),
            Parsed::TimestampMillis | Parsed::LocalTimestampMillis => {
                Type::Long(Some("milliseconds"))
            }
            Parsed::TimeMicros | Parsed::TimestampMicros | Parsed::LocalTimestampMicros => {
                Type::Long(Some("microseconds"))
            }
            Parsed::TimestampNanos | Parsed::LocalTimestampNanos => Type::Long(Some("nanoseconds")),
            Parsed::Float => Type::Float,
            Parsed::Double => Type::Double,
            Parsed::String | Parsed::Uuid(UuidSchema::String) => Type::Text,
            Parsed::Bytes | Parsed::Uuid(UuidSchema::Bytes) => Type::Bytes(LogicalType::Plain),
            Parsed::BigDecimal => Type::Bytes(LogicalType::BigDecimal),
            Parsed::Decimal(decimal) => {
                let (precision, scale) = (decimal.precision.get(), decimal.scale);
                let logical_type = LogicalType::Decimal { precision, scale };
                match &decimal.inner {
                    InnerDecimalSchema::Bytes => Type::Bytes(logical_type),
                    InnerDecimalSchema::Fixed(fixed) => self.fixed(fixed, logical_type, id),
                }
            }
            Parsed::Fixed(fixed) => self.fixed(fixed, LogicalType::Plain, id),
            Parsed::Uuid(UuidSchema::Fixed(fixed)) => self.fixed(fixed, LogicalType::Uuid, id),
            Parsed::Duration(fixed) => self.fixed(fixed, LogicalType::Duration, id),
            Parsed::Enum(parsed) => {
                let name = self.define(&parsed.name, &parsed.aliases, id);
                Type::Enum(name, parsed.symbols.clone(), parsed.default.clone())
            }
            Parsed::Array(array) => Type::Array(self.add(&array.items)?),
            Parsed::Map(map) => Type::Map(self.add(&map.types)?),
            Parsed::Union(union) => {
                let branches = union.variants().iter().map(|branch| self.add(branch));
                Type::Union(branches.collect::<Result<_, _>>()?)
            }
            Parsed::Record(record) => {
                let name = self.define(&record.name, &record.aliases, id);
                let fields = record.fields.iter().map(|field| self.field(field));
                Type::Record(name, fields.collect::<Result<_, _>>()?)
            }
        })
    }

    fn fixed(&mut self, fixed: &FixedSchema, logical_type: LogicalType, id: TypeId) -> Type {
        Type::Fixed(self.define(&fixed.name, &fixed.aliases, id), fixed.size, logical_type)
    }

    fn define(&mut self, name: &parsed::Name, aliases: &parsed::Aliases, id: TypeId) -> Name {
        self.named.insert(name.clone(), id);
        let aliases = aliases.iter().flatten().map(parsed::Alias::name);
        let short = [name.name()].into_iter().chain(aliases).map(str::to_owned).collect();
        Name { full: name.fullname(None), short }
    }

    fn field(&mut self, field: &RecordField) -> Result<Field, SchemaError> {
        let default = field.custom_attributes.get(HIDDEN_DEFAULT).and_then(|default| {
            let mut packed = Vec::new();
            json::parse(default.to_string().as_bytes(), Mode::Plain, &mut packed).ok()?;
            Some(packed)
        });
        let (name, aliases) = (field.name.clone(), field.aliases.clone());
        Ok(Field { name, aliases, kind: self.add(&field.schema)?, default })
    }
}
