//! Flux's description of a Java object: its class, its arguments, and the methods called on it.

use std::collections::HashSet;

use super::file::Item;
use crate::import::error::ImportError;
use crate::import::notes::ImportNotes;

/// Storm had the last two before version 1.
const STORM_PACKAGES: [&str; 3] = ["org.apache.storm.", "backtype.storm.", "storm.kafka."];
pub(super) const OBJECT_KEYS: &[&str] = &[
    "id",
    "className",
    "constructorArgs",
    "factory",
    "factoryArgs",
    "properties",
    "configMethods",
];

pub(super) struct JavaObject<'f> {
    pub item: Item<'f>,
    pub class: &'f str,
    pub factory: Option<&'f str>,
    /// The arguments of its constructor or factory.
    pub arguments: Vec<Item<'f>>,
    /// Its properties as calls of their setters, then its methods: the order in which Flux applies them.
    pub calls: Vec<MethodCall<'f>>,
}

pub(super) struct MethodCall<'f> {
    pub item: Item<'f>,
    pub method: String,
    pub arguments: Vec<Item<'f>>,
}

impl<'f> JavaObject<'f> {
    pub fn read(item: Item<'f>) -> Result<Self, ImportError> {
        let factory = item.get("factory").map(Item::text).transpose()?;
        let arguments =
            item.list(if factory.is_some() { "factoryArgs" } else { "constructorArgs" })?;
        let mut calls = Vec::new();
        for property in item.list("properties")? {
            let mut name = property.require("name")?.text()?.chars();
            let first = name.next().unwrap_or_default().to_ascii_uppercase();
            // With `ref` instead of `value`, the property itself reads as a reference.
            let arguments = vec![property.get("value").unwrap_or(property)];
            calls.push(MethodCall {
                item: property,
                method: format!("set{first}{}", name.as_str()),
                arguments,
            });
        }
        for call in item.list("configMethods")? {
            let method = call.require("name")?.text()?.to_owned();
            calls.push(MethodCall { item: call, method, arguments: call.list("args")? });
        }
        Ok(Self { item, class: item.require("className")?.text()?, factory, arguments, calls })
    }

    /// Whether it is one of Storm's own classes with this simple name.
    pub fn is(&self, name: &str) -> bool {
        STORM_PACKAGES.iter().any(|package| self.class.starts_with(package))
            && self.class.rsplit('.').next() == Some(name)
    }

    /// Every argument that it is given, in any way.
    pub fn all_arguments(&self) -> impl Iterator<Item = Item<'f>> {
        self.arguments.iter().chain(self.calls.iter().flat_map(|call| &call.arguments)).copied()
    }
}

/// The state of a Flux import: the objects under `components`, which of them were used, and the notes.
pub(super) struct FluxImporter<'f, 'n> {
    objects: Vec<(&'f str, Item<'f>)>,
    used: HashSet<&'f str>,
    pub notes: &'n mut ImportNotes,
}

impl<'f, 'n> FluxImporter<'f, 'n> {
    pub fn new(objects: Vec<(&'f str, Item<'f>)>, notes: &'n mut ImportNotes) -> Self {
        Self { objects, used: HashSet::new(), notes }
    }

    /// The object that an argument `{ref: ID}` names; nothing for any other argument.
    pub fn resolve_ref(
        &mut self,
        argument: Item<'f>,
    ) -> Result<Option<JavaObject<'f>>, ImportError> {
        let Some(reference) = argument.get("ref") else { return Ok(None) };
        let wanted = reference.text()?;
        let found = self.objects.iter().find(|(id, _)| *id == wanted);
        let (id, item) =
            found.ok_or_else(|| reference.error("no entry of `components` has this id"))?;
        self.used.insert(id);
        JavaObject::read(*item).map(Some)
    }

    /// The names in an argument that is a `Fields` object.
    pub fn fields(&mut self, argument: Item<'f>) -> Result<Option<Vec<String>>, ImportError> {
        let fields = self.resolve_ref(argument)?.filter(|object| object.is("Fields"));
        fields.map(|object| all_texts(&object.arguments)).transpose()
    }

    /// The first `Fields` among an object's arguments.
    pub fn any_fields(
        &mut self,
        object: &JavaObject<'f>,
    ) -> Result<Option<Vec<String>>, ImportError> {
        object.all_arguments().find_map(|argument| self.fields(argument).transpose()).transpose()
    }

    pub fn note(&mut self, component: &str, note: impl AsRef<str>) {
        self.notes.add(format!("`{component}`: {}", note.as_ref()));
    }

    pub fn skip(&mut self, component: &str, call: &MethodCall<'_>) {
        self.note(component, format!("`{}` is not carried over", call.method));
    }

    pub fn note_unused(&mut self) {
        for (id, item) in self.objects.iter().filter(|(id, _)| !self.used.contains(id)) {
            let class =
                item.get("className").and_then(|class| class.node.text()).unwrap_or("no class");
            self.notes.add(format!("the object `{id}` ({class}) is not carried over"));
        }
    }
}

/// Java's `String...`: texts, or lists of them.
pub(super) fn all_texts(arguments: &[Item<'_>]) -> Result<Vec<String>, ImportError> {
    let lists: Result<Vec<_>, _> = arguments.iter().map(|argument| argument.texts()).collect();
    Ok(lists?.concat())
}
