//! What a model's id says of its maker, its family and its version, however a host spells it.

use crate::model::Vendor;

/// These tell a release apart, and not a family.
const STAGES: [&str; 4] = ["latest", "preview", "exp", "beta"];

/// The id of a model whose maker is known.
pub struct ModelId {
    /// As its maker spells it, in lower case.
    pub name: String,
    pub maker: &'static Vendor,
    /// `(4, 5)` for `claude-sonnet-4-5-20250929` and for `gpt-4.5`.
    pub version: (u8, u8),
}

impl ModelId {
    /// Reads `anthropic/claude-opus-5.5`, `us.anthropic.claude-opus-5-5-v1:0` and `claude-opus-5-5@20260601` alike.
    pub fn read(model: &str) -> Option<Self> {
        let id = model.to_lowercase();
        let after_host =
            id.split_once("ft:").or(id.rsplit_once('/')).or(id.rsplit_once("anthropic.")).or(id.rsplit_once("openai."));
        // With no host before it, a tag is that of a local copy.
        let name = after_host.map_or(&*id, |(_, name)| name.split(':').next().unwrap_or(name).trim_end_matches("-v1"));
        let name = name.split('@').next().unwrap_or(name);
        let maker = Vendor::of_model(name)?;
        let name = if *maker == Vendor::ANTHROPIC { name.replace('.', "-") } else { name.to_owned() };
        let mut numbers = without_date(&name).split(['-', '.']).filter_map(number_in);
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        drop(numbers);
        Some(Self { name, maker, version })
    }

    /// Such as `claude sonnet`.
    pub fn family(&self) -> Vec<&str> {
        let is_name = |word: &&str| !word.contains(|c: char| c.is_ascii_digit()) && !STAGES.contains(word);
        self.name.split(['-', '.']).filter(is_name).collect()
    }

    /// Whether it refuses its earlier thinking once anything before that has changed, as after a cut.
    pub fn binds_thinking(&self) -> bool {
        *self.maker == Vendor::ANTHROPIC && self.version >= (5, 0)
    }

    /// The ones among `listed` that are of its family, or all of them if none is.
    pub fn relatives<T>(&self, listed: impl Iterator<Item = (Self, T)>) -> Vec<(Self, T)> {
        let of_maker = listed.filter(|(other, _)| other.maker == self.maker);
        let (family, others): (Vec<_>, Vec<_>) = of_maker.partition(|(other, _)| other.family() == self.family());
        if family.is_empty() { others } else { family }
    }

    /// The relative that came last before it, or else first after it.
    pub fn nearest<T>(&self, listed: impl Iterator<Item = (Self, T)>) -> Option<T> {
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.relatives(listed).into_iter().partition(|(other, _)| other.version <= self.version);
        let last = earlier.into_iter().max_by_key(|(other, _)| other.version);
        last.or(later.into_iter().min_by_key(|(other, _)| other.version)).map(|(_, found)| found)
    }
}

/// The number in `5`, `4o`, `k3` or `v4`.
fn number_in(word: &str) -> Option<u8> {
    word.trim_start_matches(['k', 'm', 'o', 'v']).trim_end_matches('o').parse().ok()
}

/// Without a final `-20250929` or `-2024-08-06`.
pub fn without_date(model: &str) -> &str {
    let is_date = |rest: &str| matches!(rest.len(), 6 | 8) && rest.chars().all(|c| c.is_ascii_digit() || c == '-');
    model.match_indices("-20").find(|(at, _)| is_date(&model[at + 3..])).map_or(model, |(at, _)| &model[..at])
}

#[cfg(feature = "http")]
impl ModelId {
    /// Whether it reasons unless it is told not to, and shows that only in short or not at all.
    pub fn thinks_unseen(&self) -> bool {
        match self.maker.name {
            "anthropic" => self.version >= (4, 6),
            "openai" => !self.name.contains("chat") && (!self.name.starts_with("gpt-") || self.version >= (5, 0)),
            "gemini" => self.version >= (2, 5),
            _ => false,
        }
    }

    /// Whether `maker` made it, at `version` or later.
    pub fn is_since(&self, maker: &Vendor, version: (u8, u8)) -> bool {
        self.maker == maker && self.version >= version
    }

    /// What rig's catalog says of it, or else of its nearest relative.
    pub fn spec(&self) -> Option<&'static rig_core::catalog::ModelSpec> {
        let maker = match self.maker.name {
            "gemini" => "gcp.gemini",
            "kimi" => "moonshot",
            name => name,
        };
        let listed = || rig_core::catalog::Catalog::builtin().iter().filter(|spec| spec.provider.vendor() == maker);
        let named = |name: &str| listed().find(|spec| spec.id.eq_ignore_ascii_case(name));
        let with_tools = listed().filter(|spec| spec.tools).filter_map(|spec| Some((Self::read(&spec.id)?, spec)));
        named(&self.name).or_else(|| named(without_date(&self.name))).or_else(|| self.nearest(with_tools))
    }
}
