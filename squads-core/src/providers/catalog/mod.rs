//! What is known of each model: its size, its price and whether it is retired.
//!
//! The settings come first, then the data of `genai-prices`. A model that is newer than that data is judged by its family.

mod id;
mod price;
mod retired;
mod size;

use genai_prices::{Calculator, ModelInfo, PriceRequest, UsageKey};

pub(crate) use id::ModelId;
pub use price::{Price, price};
pub(super) use retired::{Retirement, retirement};
pub use size::{size, window};

/// A model's entry in the data, under one of the providers that serve it.
#[derive(Debug, Clone)]
struct Listing {
    provider: String,
    model: String,
    window: Option<usize>,
}

/// The entries that the maker of `model` has for the models that it still serves.
fn makers_models(model: &ModelId) -> impl Iterator<Item = (ModelId, Listing)> {
    let maker = match model.maker.name {
        "gemini" => "google",
        "xai" => "x-ai",
        "kimi" => "moonshotai",
        name => name,
    };
    let listed = Calculator::bundled().providers().filter(move |it| it.id() == maker).flat_map(|it| it.models());
    let served = listed.filter(|it| !matches!(retirement(it.id()), Some(Retirement::Gone | Retirement::Lately)));
    served.filter_map(move |it| {
        let window = it.context_window().and_then(|tokens| tokens.try_into().ok());
        Some((ModelId::read(it.id())?, Listing { provider: maker.to_owned(), model: it.id().to_owned(), window }))
    })
}

impl Listing {
    /// The entry under this id, or under its maker's spelling of it.
    fn of(model: &str) -> Option<Self> {
        // A tuned model costs more than the one that it was made from.
        Self::named(model).or_else(|| Self::named(&ModelId::read(model).filter(|_| !model.starts_with("ft:"))?.name))
    }

    /// The maker's entry, or for a model that many host, the dearest. The first call loads the data.
    fn named(model: &str) -> Option<Self> {
        let data = Calculator::bundled();
        let sample = genai_prices::Usage::from([(UsageKey::INPUT_TOKENS, 1e3), (UsageKey::OUTPUT_TOKENS, 1e3)]);
        let quote = |provider: Option<&str>, model: &str| {
            let mut request = PriceRequest::new(model, &sample);
            request.provider_id = provider;
            data.calculate(&request).ok()
        };
        // The data's first guess for GLM is the service for China, whose prices are lower than those of `zai`.
        let is_glm = model.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("glm-"));
        let by_maker = || is_glm.then(|| quote(Some("zai"), model)).flatten().or_else(|| quote(None, model));
        let by_host = || {
            let lists_it = |listed: ModelInfo<'_>| listed.id().eq_ignore_ascii_case(model);
            let hosts = data.providers().filter(|host| host.models().any(lists_it));
            hosts
                .filter_map(|host| quote(Some(host.id()), model))
                .max_by(|a, b| a.total_price.total_cmp(&b.total_price))
        };
        let by_prefix = || model.split_once('/').and_then(|(provider, model)| quote(Some(provider), model));
        let found = by_maker().or_else(by_host).or_else(by_prefix)?;
        let provider = data.providers().find(|provider| provider.id() == found.provider_id)?;
        let window = provider.models().find(|listed| listed.id() == found.model_id).and_then(ModelInfo::context_window);
        let model = if quote(Some(provider.id()), model).is_some() { model } else { model.split_once('/')?.1 };
        Some(Self {
            provider: found.provider_id,
            model: model.to_owned(),
            window: window.and_then(|w| w.try_into().ok()),
        })
    }
}
