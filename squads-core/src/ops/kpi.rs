//! The values of a squad's KPIs, in `memory/<squad>/kpis.json`. Keys that other tools put there are kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Access, Operation, Scope, memory};
use crate::context::Layer;
use crate::error::{Error, Result};
use crate::model::{Kpi, Squad};
use crate::store::{FileDeps, Store, files};

const FILE: &str = "kpis.json";
const VERSION: u64 = 1;

/// One recorded value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KpiValue {
    /// When it was recorded, in ISO 8601.
    #[serde(default)]
    pub timestamp: String,
    /// The number.
    pub value: f64,
    /// A remark.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Where one KPI stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KpiStanding {
    /// The squad's id.
    pub squad: String,
    /// The KPI's name.
    pub name: String,
    /// Absent if the squad's file does not define it.
    pub definition: Option<Kpi>,
    /// The latest value.
    pub current: Option<f64>,
    /// The value before that.
    pub previous: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Recorded {
    version: u64,
    kpis: BTreeMap<String, Vec<KpiValue>>,
}

impl Recorded {
    fn parse(text: &str) -> Result<Self> {
        let recorded: Self = if text.trim().is_empty() { Self::default() } else { from_json(text)? };
        if recorded.version > VERSION {
            return Err(Error::file(format!("this file has version {}, and squads reads {VERSION}", recorded.version))
                .with_hint("upgrade squads"));
        }
        Ok(recorded)
    }

    fn read(store: &Store, squad: &Squad) -> Result<Self> {
        let path = store.memory(&squad.id).join(FILE);
        Self::parse(&files::read_text(&path)?.unwrap_or_default()).map_err(|error| error.in_file(store.shown(&path)))
    }

    /// The defined names in their order, and then the ones that only have values.
    fn names<'a>(&'a self, squad: &'a Squad) -> impl Iterator<Item = &'a String> {
        let undefined = self.kpis.keys().filter(|name| squad.kpis.iter().all(|kpi| kpi.name != **name));
        squad.kpis.iter().map(|kpi| &kpi.name).chain(undefined)
    }

    fn spelling(&self, squad: &Squad, name: &str) -> Result<String> {
        let exact = self.names(squad).find(|other| *other == name);
        let found = exact.or_else(|| self.names(squad).find(|other| other.eq_ignore_ascii_case(name)));
        found.cloned().ok_or_else(|| Error::unknown(&format!("KPI of {}", squad.id), name, self.names(squad)))
    }

    fn standing(&self, squad: &Squad, name: &str) -> KpiStanding {
        let mut latest = self.kpis.get(name).into_iter().flatten().rev().map(|recorded| recorded.value);
        let definition = squad.kpis.iter().find(|kpi| kpi.name == name).cloned();
        let (current, previous) = (latest.next(), latest.next());
        KpiStanding { squad: squad.id.clone(), name: name.to_owned(), definition, current, previous }
    }
}

fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        Error::file(format!("these KPI values cannot be read: {error}"))
            .at_line(error.line())
            .with_hint("mend the file, or move it away to start afresh")
    })
}

/// Where each of a squad's KPIs stands.
pub(crate) fn standings(store: &Store, squad: &Squad) -> Result<Vec<KpiStanding>> {
    let recorded = Recorded::read(store, squad)?;
    Ok(recorded.names(squad).map(|name| recorded.standing(squad, name)).collect())
}

/// Every squad's KPIs, as a part of what an evaluator sees. A squad whose files are broken is left out.
pub(crate) fn kpi_layer(store: &Store, deps: &mut FileDeps) -> Result<Option<Layer<'static>>> {
    let mut lines = String::new();
    for id in store.definitions().squad_ids_with(deps)? {
        deps.stat(&store.memory(&id).join(FILE))?;
        for kpi in
            store.definitions().squad_with(deps, &id).and_then(|squad| standings(store, &squad)).unwrap_or_default()
        {
            let current = kpi.current.map_or("not recorded".to_owned(), |value| value.to_string());
            let previous = kpi.previous.map(|value| format!(", before that {value}")).unwrap_or_default();
            let target = kpi.definition.map(|Kpi { target, unit, period, .. }| {
                format!(" (target {target}{}, {period})", unit.map(|unit| format!(" {unit}")).unwrap_or_default())
            });
            lines += &format!("- {id}, {}: {current}{previous}{}\n", kpi.name, target.unwrap_or_default());
        }
    }
    Ok((!lines.is_empty()).then(|| Layer::new("org", format!("KPIs:\n\n{lines}"))))
}

/// Records a KPI's current value.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KpiRecord {
    /// The squad's id.
    pub squad: String,
    /// One of the KPIs that the squad defines. If it defines none, any name.
    pub name: String,
    /// The number.
    pub value: f64,
    /// A remark.
    pub note: Option<String>,
}

impl Operation for KpiRecord {
    const NAME: &'static str = "kpi_record";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = KpiStanding;

    fn apply(self, scope: &Scope<'_>) -> Result<KpiStanding> {
        scope.require_member_of(&self.squad)?;
        let squad = scope.store.definitions().squad(&self.squad)?;
        if !self.value.is_finite() {
            return Err(Error::usage(format!("{} is not a number that can be recorded", self.value)));
        }
        let name = scope.one_line("a KPI's name", &self.name)?;
        let note = self.note.map(|note| scope.saveable("a note", &note)).transpose()?;
        scope.store.edit(&memory::path(scope, &[&squad.id, FILE])?, |text| {
            let name = match Recorded::parse(text)?.spelling(&squad, &name) {
                Err(_) if squad.kpis.is_empty() => name,
                spelling => spelling?,
            };
            let mut file: serde_json::Map<String, Value> = match text.trim() {
                "" => [("version".into(), json!(VERSION)), ("squadName".into(), json!(squad.id))].into_iter().collect(),
                _ => from_json(text)?,
            };
            let timestamp = format!("{:.3}", Timestamp::now());
            let recorded = json!(KpiValue { timestamp: timestamp.clone(), value: self.value, note });
            match &mut file.entry("kpis").or_insert(json!({}))[&name] {
                Value::Array(values) => values.push(recorded),
                absent => *absent = json!([recorded]),
            }
            file.insert("updatedAt".into(), timestamp.into());
            *text = format!("{:#}\n", Value::Object(file));
            Ok(Recorded::parse(text)?.standing(&squad, &name))
        })
    }
}

/// Shows the KPIs of one squad or of all, with their targets and latest values.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KpiShow {
    /// Only this squad.
    pub squad: Option<String>,
}

/// Where KPIs stand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Kpis {
    /// By squad.
    pub kpis: Vec<KpiStanding>,
    /// What is wrong with the squads that are missing.
    pub problems: Vec<Error>,
}

impl Operation for KpiShow {
    const NAME: &'static str = "kpi_show";
    const ACCESS: Access = Access::AgentsRead;
    type Output = Kpis;

    fn apply(self, scope: &Scope<'_>) -> Result<Kpis> {
        let (kpis, problems) = scope.each_squad(self.squad.as_deref(), |squad| standings(scope.store, squad))?;
        Ok(Kpis { kpis: kpis.concat(), problems })
    }
}

/// Lists every value of one KPI.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KpiTrend {
    /// The squad's id.
    pub squad: String,
    /// The KPI's name.
    pub name: String,
}

/// A KPI over time.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KpiHistory {
    /// Where it stands.
    pub kpi: KpiStanding,
    /// Oldest first.
    pub values: Vec<KpiValue>,
}

impl Operation for KpiTrend {
    const NAME: &'static str = "kpi_trend";
    type Output = KpiHistory;

    fn apply(self, scope: &Scope<'_>) -> Result<KpiHistory> {
        let squad = scope.store.definitions().squad(&self.squad)?;
        let mut recorded = Recorded::read(scope.store, &squad)?;
        let name = recorded.spelling(&squad, &self.name)?;
        Ok(KpiHistory {
            kpi: recorded.standing(&squad, &name),
            values: recorded.kpis.remove(&name).unwrap_or_default(),
        })
    }
}
