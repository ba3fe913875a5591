//! The methods and types of the packages, read from JSON Schemas into a form that is easy to print.
//!
//! A name that would clash in a package stops the generator, with a message that says what to rename.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToUpperCamelCase;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;
use squads_core::provider::{Reply, Request};
use squads_core::{CompileOptions, Context, Event, InitOptions, Initialised, RunOptions};

/// The members of `Workspace` that the packages write by hand.
const HAND_WRITTEN: [&str; 3] = ["compile", "flow", "root"];

/// The record with two type parameters: a flow's output, and the caller's output type.
pub const GENERIC: &str = "RunResult";
/// The record with only the second.
pub const ROW: &str = "Row";
/// The flow whose callers get its rows in place of its result.
pub const BATCH: &str = "map";

/// The flows that take an output type.
const TYPED: [&str; 3] = ["run", "resume", BATCH];

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    Any,
    /// A type parameter of [`GENERIC`].
    Parameter(&'static str),
    Null,
    Bool,
    Integer,
    Number,
    Text,
    Literal(String),
    Named(String),
    List(Box<Type>),
    /// An object whose keys are the user's own.
    Map(Box<Type>),
    Union(Vec<Type>),
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub doc: String,
    pub kind: Type,
    pub is_required: bool,
}

pub enum Shape {
    Record(Vec<Field>),
    Alias(Type),
}

pub struct Definition {
    pub doc: String,
    pub shape: Shape,
    /// Whether only callers write it.
    pub is_input: bool,
    /// Whether it stands only in the `details` of a run, whose keys Node does not rename.
    pub is_details: bool,
}

pub struct Method {
    pub name: &'static str,
    pub doc: String,
    pub required: Vec<Field>,
    pub optional: Vec<Field>,
    pub output: Type,
}

impl Method {
    pub fn takes_output_type(&self) -> bool {
        TYPED.contains(&self.name)
    }
}

pub struct Api {
    pub definitions: BTreeMap<String, Definition>,
    pub operations: Vec<Method>,
    pub flows: Vec<Method>,
}

impl Api {
    pub fn read() -> Self {
        let mut reader = Reader {
            generator: SchemaSettings::default().for_serialize().into_generator(),
            definitions: BTreeMap::new(),
            is_input: false,
            is_details: false,
            outputs: BTreeSet::new(),
        };
        let (operations, flows) = (squads_bridge::operations(), squads_bridge::flows());
        let mut outputs: Vec<Type> = operations.iter().map(|method| reader.output(method)).collect();
        reader.include::<(Context, Event, Initialised, squads_core::MessageReceipt, Request)>();
        reader.is_details = true;
        outputs.extend(flows.iter().map(|method| reader.output(method)));
        reader.turn_to_inputs();
        reader.include::<(CompileOptions, InitOptions, Reply, RunOptions, squads_bridge::WorkspaceOptions)>();
        let mut methods: Vec<Method> = operations
            .iter()
            .chain(&flows)
            .zip(outputs)
            .map(|(method, output)| reader.method(method, output))
            .collect();
        let api =
            Self { flows: methods.split_off(operations.len()), operations: methods, definitions: reader.definitions };
        api.check_names();
        api
    }

    pub fn fields(&self, record: &str) -> &[Field] {
        match &self.definitions[record].shape {
            Shape::Record(fields) => fields,
            Shape::Alias(_) => &[],
        }
    }

    fn check_names(&self) {
        let mut taken = BTreeSet::from(HAND_WRITTEN);
        for method in self.operations.iter().chain(&self.flows) {
            assert!(taken.insert(method.name), "two methods are named `{}`: rename one", method.name);
        }
        // The id that is resumed stands in the place of that option.
        for flow in self.flows.iter().filter(|flow| flow.name != "resume") {
            for Field { name, .. } in flow.required.iter().chain(&flow.optional) {
                let is_option = name == "signal" || self.fields("RunOptions").iter().any(|option| option.name == *name);
                assert!(!is_option, "`{name}` of the flow `{}` is an option of every run: rename it", flow.name);
            }
        }
        // schemars tells a second type of one name from the first by a 2.
        for name in self.definitions.keys().filter_map(|name| name.strip_suffix('2')) {
            assert!(!self.definitions.contains_key(name), "two types are named `{name}`: rename one");
        }
    }
}

struct Reader {
    generator: SchemaGenerator,
    definitions: BTreeMap<String, Definition>,
    is_input: bool,
    is_details: bool,
    /// The types of results that have fields. As inputs they may leave some out, so they get a second name.
    outputs: BTreeSet<String>,
}

impl Reader {
    fn include<T: JsonSchema>(&mut self) {
        let schema = self.generator.subschema_for::<T>();
        self.kind(schema.as_value(), "");
    }

    fn turn_to_inputs(&mut self) {
        let is_word = |kind: &Type| matches!(kind, Type::Literal(_));
        let has_fields =
            |shape: &Shape| !matches!(shape, Shape::Alias(Type::Union(kinds)) if kinds.iter().all(is_word));
        let outputs = self.definitions.iter().filter(|(_, definition)| has_fields(&definition.shape));
        self.outputs = outputs.map(|(name, _)| name.clone()).collect();
        self.generator = SchemaSettings::default().for_deserialize().into_generator();
        (self.is_input, self.is_details) = (true, false);
    }

    fn output(&mut self, method: &squads_bridge::Method) -> Type {
        let schema: Schema = (method.output)(&mut self.generator);
        self.kind(schema.as_value(), &format!("{}Result", method.name.to_upper_camel_case()))
    }

    fn method(&mut self, method: &squads_bridge::Method, output: Type) -> Method {
        let schema = (method.parameters)(&mut self.generator).to_value();
        assert!(variants(&schema).is_none(), "the parameters of `{}` must be a plain struct", method.name);
        let fields = self.fields(&schema, &method.name.to_upper_camel_case());
        let (required, optional) = fields.into_iter().partition(|field| field.is_required);
        Method { name: method.name, doc: doc(&schema), required, optional, output }
    }

    fn fields(&mut self, schema: &Value, owner: &str) -> Vec<Field> {
        let field = |(name, property): (&String, &Value)| Field {
            name: name.clone(),
            doc: doc(property),
            kind: match (owner, name.as_str()) {
                (GENERIC, "details") => Type::Parameter("Details"),
                (GENERIC | ROW, "value") => union(vec![Type::Parameter("Value"), Type::Null]),
                _ => self.kind(property, &format!("{owner}{}", name.to_upper_camel_case())),
            },
            is_required: items(&schema["required"]).any(|required| required == name),
        };
        schema["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    /// The type that `schema` describes. A record with no name of its own is defined as `name`.
    fn kind(&mut self, schema: &Value, name: &str) -> Type {
        if let Some(target) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
            return self.reference(target);
        }
        if let Some(variants) = variants(schema) {
            let variants = variants.iter().enumerate();
            return union(variants.map(|(place, variant)| self.variant(schema, variant, name, place)).collect());
        }
        let words: Vec<Type> = items(schema.get("const").unwrap_or(&schema["enum"]))
            .filter_map(|word| Some(Type::Literal(word.as_str()?.to_owned())))
            .collect();
        if !words.is_empty() {
            return union(words);
        }
        let kind = |word: &Value| match word.as_str() {
            Some("null") => Type::Null,
            Some("boolean") => Type::Bool,
            Some("integer") => Type::Integer,
            Some("number") => Type::Number,
            Some("string") => Type::Text,
            Some("array") => {
                let members = items(schema.get("prefixItems").unwrap_or(&schema["items"]));
                Type::List(union(members.map(|member| self.kind(member, name)).collect()).into())
            }
            Some("object") if schema["properties"].is_object() => {
                let shape = Shape::Record(self.fields(schema, name));
                self.define(name, schema, shape)
            }
            Some("object") => Type::Map(self.kind(&schema["additionalProperties"], name).into()),
            _ => Type::Any,
        };
        union(items(&schema["type"]).map(kind).collect())
    }

    fn reference(&mut self, target: &str) -> Type {
        let name = if self.outputs.contains(target) { format!("{target}Input") } else { target.to_owned() };
        if !self.definitions.contains_key(&name) {
            let schema = self.generator.definitions()[target].clone();
            // Defined before it is read, so that a type may hold itself.
            let itself = self.define(&name, &schema, Shape::Alias(Type::Any));
            let kind = self.kind(&schema, &name);
            if kind != itself {
                self.define(&name, &schema, Shape::Alias(kind));
            }
        }
        Type::Named(name)
    }

    /// One of the choices of `whole`, with the fields that all of them share, and named after its tag.
    fn variant(&mut self, whole: &Value, variant: &Value, name: &str, place: usize) -> Type {
        if !variant["properties"].is_object() {
            return self.kind(variant, name);
        }
        let tag =
            variant["properties"].as_object().into_iter().flatten().find_map(|(_, field)| field["const"].as_str());
        let name = tag.map_or_else(|| format!("{name}Form{place}"), |tag| tag.to_upper_camel_case() + name);
        let shape = Shape::Record([self.fields(whole, &name), self.fields(variant, &name)].concat());
        self.define(&name, variant, shape)
    }

    fn define(&mut self, name: &str, schema: &Value, shape: Shape) -> Type {
        self.definitions.insert(
            name.to_owned(),
            Definition { doc: doc(schema), shape, is_input: self.is_input, is_details: self.is_details },
        );
        Type::Named(name.to_owned())
    }
}

fn variants(schema: &Value) -> Option<&Vec<Value>> {
    schema["oneOf"].as_array().or(schema["anyOf"].as_array())
}

/// The members of a list, or the one value that stands in its place.
fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter()
}

fn union(kinds: Vec<Type>) -> Type {
    let mut members = Vec::new();
    for kind in kinds.into_iter().flat_map(|kind| if let Type::Union(inner) = kind { inner } else { vec![kind] }) {
        if !members.contains(&kind) {
            members.push(kind);
        }
    }
    if members.len() == 1 { members.remove(0) } else { Type::Union(members) }
}

/// The description on one line, without its Rust examples.
fn doc(schema: &Value) -> String {
    let prose = schema["description"].as_str().and_then(|text| text.split("```").next()).unwrap_or_default();
    prose.split_whitespace().collect::<Vec<_>>().join(" ")
}
