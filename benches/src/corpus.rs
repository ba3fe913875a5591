//! The text that is fitted: English, Chinese and code, from a folder of Markdown or from this repository.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// A kind of text with less than this is left out.
const LEAST_BYTES: usize = 30_000;

const CHINESE_WORDS: &str = "我们 客户 市场 产品 价格 团队 目标 数据 分析 报告 需要 已经 正在 应该 可以 没有 增长 下降 收入 成本 \
    用户 反馈 问题 方案 测试 发布 计划 本周 下月 季度 竞争 对手 渠道 转化 留存 订单 门店 库存 供应 质量 风险 预算 决定 建议 \
    结果 显示 因为 所以 但是 如果 同时 其中 大约 超过 低于 主要 重要 明显 持续 优先 完成 确认 记录 调研 访谈 样本 趋势 \
    的 了 在 和 是 对 把 从 更 也 都 还";

/// Lines of one kind of text.
pub struct Corpus {
    /// `English`, `Chinese` or `code`.
    pub name: &'static str,
    lines: Vec<String>,
}

impl Corpus {
    /// Sorts the Markdown under `folder` into English files, Chinese files, and the code in their fences.
    pub fn of_folder(folder: &Path) -> Vec<Self> {
        let (chinese, english): (Vec<String>, Vec<String>) =
            texts(folder, "md").map(without_front_matter).partition(|text| is_chinese(text));
        let fenced = english.iter().flat_map(|text| text.split("\n```").skip(1).step_by(2));
        let code = fenced.filter_map(|block| Some(block.split_once('\n')?.1.to_owned())).collect();
        Self::all([english, chinese, code])
    }

    /// This repository's docs and Rust source, and seeded Chinese sentences.
    pub fn built_in() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let (docs, source) = (texts(&root.join("docs"), "md"), texts(&root.join("squads-core/src"), "rs"));
        Self::all([docs.collect(), vec![seeded_chinese()], source.collect()])
    }

    fn all(texts: [Vec<String>; 3]) -> Vec<Self> {
        let large = |(_, texts): &(_, Vec<String>)| texts.iter().map(String::len).sum::<usize>() >= LEAST_BYTES;
        let corpus = |(name, texts): (_, Vec<String>)| Self {
            name,
            lines: texts.join("\n\n").lines().filter(|line| !reads_as_settings(line)).map(str::to_owned).collect(),
        };
        ["English", "Chinese", "code"].into_iter().zip(texts).filter(large).map(corpus).collect()
    }

    /// About `bytes` of text from a place that `seed` picks. Each line ends in the seed, so that no cache has seen it.
    pub fn text(&self, seed: usize, bytes: usize) -> String {
        let start = fastrand::Rng::with_seed(seed as u64).usize(..self.lines.len());
        let mut text = String::from("Notes\n\n");
        for line in self.lines.iter().cycle().skip(start) {
            if text.len() >= bytes {
                break;
            }
            text += line;
            if !line.trim().is_empty() && !line.contains("```") {
                text += &format!(" {seed}");
            }
            text.push('\n');
        }
        text
    }
}

fn texts(folder: &Path, extension: &'static str) -> impl Iterator<Item = String> + use<> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let wanted = files.filter(move |file| file.path().extension().is_some_and(|ending| ending == extension));
    wanted.filter_map(|file| fs::read_to_string(file.path()).ok())
}

fn without_front_matter(text: String) -> String {
    let body = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    body.map_or(text.as_str(), |(_, body)| body).to_owned()
}

/// A squad's file has settings in a block of YAML, and an agent's is refused for `tools:` outside its front matter.
fn reads_as_settings(line: &str) -> bool {
    line.trim_start().starts_with("```y")
        || line.split_once(':').is_some_and(|(key, _)| key.to_lowercase().ends_with("tools"))
}

fn is_chinese(text: &str) -> bool {
    text.chars().filter(|c| ('\u{4e00}'..='\u{9fff}').contains(c)).count() * 5 > text.chars().count()
}

fn seeded_chinese() -> String {
    let words: Vec<&str> = CHINESE_WORDS.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    for _ in 0..30_000 {
        (0..random.usize(3..9)).for_each(|_| text += words[random.usize(..words.len())]);
        text += ["，", "，", "，", "。", "。", "。\n\n", "。\n- "][random.usize(..7)];
    }
    text
}
