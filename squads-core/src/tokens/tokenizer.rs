//! Which vocabulary a model uses. This is the only file that knows the tokenizer crate.

const O200K: &str = "o200k_base";

/// Model ids, by their start, whose vocabulary is public. The first match wins.
///
/// The crate's own table claims too much: Llama 4, Qwen 3.5 and Mixtral have other vocabularies.
const PUBLIC: [(&[&str], Option<&str>); 13] = [
    (&["gpt-4o", "chatgpt-4o", "gpt-4.1", "gpt-4.5", "gpt-5", "gpt-oss", "o1", "o3", "o4", "codex-mini"], Some(O200K)),
    (&["gpt-4", "gpt-3.5", "gpt-35", "text-embedding-"], Some("cl100k_base")),
    (&["llama3", "llama-3", "meta-llama-3"], Some("llama3")),
    (&["qwen3.", "qwen-3.", "deepseek-r1-distill", "deepseek-r1:", "deepseek-r1-0528-qwen"], None),
    (&["qwen2", "qwen-2", "qwen3", "qwen-3", "qwq"], Some("qwen2")),
    (&["deepseek-v4", "deepseek-chat", "deepseek-reasoner"], Some("deepseek_v4")),
    (&["deepseek-v3", "deepseek-r1"], Some("deepseek_v3")),
    (&["mistral-nemo", "open-mistral-nemo", "ministral", "pixtral-12b", "devstral", "magistral"], Some("mistral_v3")),
    (&["kimi-k2"], Some("kimi_k2")),
    (&["kimi-k3", "kimi-latest"], Some("kimi_k3")),
    (&["glm-4", "glm4"], Some("glm4")),
    (&["glm-5", "glm5"], Some("glm5")),
    (&["minimax-m2"], Some("minimax_m2")),
];

// Estimates, in percent of the o200k count, each with a margin above what has been measured.
const RECENT_CLAUDE: usize = 180;
const OLDER_CLAUDE: usize = 140;
const OTHER_MODELS: usize = 130;
const EXACT: usize = 100;

/// How a model's tokens are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tokenizer {
    encoding: &'static str,
    percent: usize,
}

impl Tokenizer {
    /// The tokenizer for a model id, which may have a host's prefix such as `openai/`.
    pub fn for_model(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let id = model.strip_prefix("ft:").unwrap_or_else(|| model.rsplit("::").next().unwrap_or(&model));
        let id = id.rsplit('/').next().unwrap_or(id);
        let family = PUBLIC.iter().find(|(starts, _)| starts.iter().any(|start| id.starts_with(start)));
        if let Some((_, Some(encoding))) = family {
            return Self { encoding, percent: EXACT };
        }
        let is_claude = ["claude", "sonnet", "haiku", "opus"].iter().any(|name| id.contains(name));
        let percent = match is_claude {
            true if version(id).is_some_and(|version| version < (4, 7)) => OLDER_CLAUDE,
            true => RECENT_CLAUDE,
            false => OTHER_MODELS,
        };
        Self { encoding: O200K, percent }
    }

    /// The vocabulary that text is counted with, such as `o200k_base`.
    pub fn name(self) -> &'static str {
        self.encoding
    }

    /// Whether that is the model's own vocabulary. If not, counts are scaled up to be safe.
    pub fn is_exact(self) -> bool {
        self.percent == EXACT
    }

    /// A count in the vocabulary, as tokens of the model.
    pub(crate) fn scale(self, count: usize) -> usize {
        count.saturating_mul(self.percent).div_ceil(EXACT)
    }

    /// The largest count in the vocabulary that stays within `tokens` of the model.
    pub(crate) fn unscale(self, tokens: usize) -> usize {
        tokens.saturating_mul(EXACT) / self.percent
    }

    /// Loads the vocabulary on first use, which takes longer than the rest of a compile.
    pub(super) fn count_afresh(self, text: &str) -> usize {
        tiktoken::get_encoding(self.encoding).expect("all vocabularies are compiled in").count(text)
    }
}

/// `(4, 5)` for `claude-sonnet-4-5-20250929`.
fn version(id: &str) -> Option<(u8, u8)> {
    let mut numbers =
        id.split(['-', '.', ' ', '@']).skip_while(|word| word.parse::<u8>().is_err()).map(str::parse::<u8>);
    Some((numbers.next()?.ok()?, numbers.next().and_then(Result::ok).unwrap_or(0)))
}
