"""Times `squads wiki search` beside tantivy and bm25s, and measures their recall.

    python wiki_search.py SQUADS FOLDER

FOLDER holds Markdown files with a `description` in their front matter. It needs GNU time and
`pip install tantivy bm25s PyStemmer`.
"""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = [2_000, 10_000, 20_000]
PAGE_BYTES = 2_000
ROUNDS = 9
BUILD_ROUNDS = 3
CHINESE = re.compile("[\u3400-\u9fff]+")


def paired(text):
    """Neither peer splits Chinese, so it is handed to them as the pairs of characters that squads uses."""

    def pairs(run):
        return " ".join(run[at : at + 2] for at in range(max(len(run) - 1, 1)))

    return CHINESE.sub(lambda run: f" {pairs(run[0])} ", text)


def pages_of(root):
    return [(path.stem, paired(path.read_text())) for path in sorted((root / ".agents/wiki").glob("*.md"))]


class Tantivy:
    def __init__(self, root):
        import tantivy

        self.library, self.root, self.folder = tantivy, root, root / "tantivy"

    def build(self):
        schema = self.library.SchemaBuilder()
        schema.add_text_field("name", stored=True, tokenizer_name="raw")
        schema.add_text_field("text", tokenizer_name="en_stem", index_option="freq")
        self.folder.mkdir()
        writer = self.library.Index(schema.build(), path=str(self.folder)).writer()
        for name, text in pages_of(self.root):
            writer.add_document(self.library.Document(name=name, text=text))
        writer.commit()
        writer.wait_merging_threads()

    def search(self, query):
        index = self.library.Index.open(str(self.folder))
        words = " ".join(re.findall(r"[^\W_]+", paired(query).lower()))
        searcher = index.searcher()
        return [searcher.doc(at)["name"][0] for _, at in searcher.search(index.parse_query(words, ["text"]), 5).hits]


class Bm25s:
    def __init__(self, root):
        import bm25s
        import Stemmer

        self.library, self.root, self.folder = bm25s, root, root / "bm25s"
        self.split = lambda texts: bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("english"), show_progress=False)

    def build(self):
        names, texts = zip(*pages_of(self.root), strict=False)
        index = self.library.BM25()
        index.index(self.split(list(texts)), show_progress=False)
        index.save(self.folder)
        (self.folder / "names.json").write_text(json.dumps(names))

    def search(self, query):
        names = json.loads((self.folder / "names.json").read_text())
        index = self.library.BM25.load(self.folder, mmap=True)
        return [names[at] for at in index.retrieve(self.split([paired(query)]), k=5, show_progress=False)[0][0]]


PEERS = {"tantivy": Tantivy, "bm25s": Bm25s}


def act_as_peer(name, root, query=None):
    """Prints the seconds that the work took once Python and the library had loaded."""
    peer = PEERS[name](Path(root))
    began = time.perf_counter()
    assert peer.search(query) if query else not peer.build()
    print(time.perf_counter() - began)


def workspace(root, pages):
    (root / ".agents/squads").mkdir(parents=True)
    (root / ".agents/wiki").mkdir()
    for number, text in enumerate(pages):
        (root / f".agents/wiki/p{number}.md").write_text(text)
    time.sleep(0.1)
    return root


def labelled(folder):
    """Each file's description, and its text without the front matter or any copy of that description."""
    for path in sorted(folder.rglob("*.md")):
        parts = re.match(r"---\n(.*?)\n---\n(.*)", path.read_text(), re.S)
        found = parts and re.search(r"^description: *(.{20,})", parts[1], re.M)
        if found:
            description = found[1].strip("\"' ")
            yield description, parts[2].replace(description, "")


def recall(squads, scratch, files):
    root = workspace(scratch / "recall", [text for _, text in files])

    def ours(query):
        found = subprocess.check_output([squads, "-C", root, "--json", "wiki", "search", "--", query])
        return [hit["page"] for hit in json.loads(found)["pages"]]

    searches = {"squads": ours}
    for name, peer in PEERS.items():
        peer(root).build()
        searches[name] = peer(root).search
    print("| Queries | " + " | ".join(searches) + " |\n|---|--:|--:|--:|")
    for language, is_chinese in [("English", False), ("Chinese", True)]:
        queries = [
            (f"p{at}", query) for at, (query, _) in enumerate(files) if bool(CHINESE.search(query)) == is_chinese
        ]
        if queries:
            hits = [sum(page in search(query) for page, query in queries) for search in searches.values()]
            print(f"| {len(queries)} {language} | " + " | ".join(f"{hit / len(queries):.1%}" for hit in hits) + " |")


def measure(command):
    """Milliseconds, peak megabytes, and what the process printed."""
    began = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return (time.perf_counter() - began) * 1e3, int(done.stderr.split()[-1]) / 1024, done.stdout


def speed(squads, scratch, files):
    chance = random.Random(1)

    def page(number):
        text = chance.choice(files)[1].encode()
        start = chance.randrange(max(len(text) - PAGE_BYTES, 1))
        return f"# Page {number}\n\n" + text[start : start + PAGE_BYTES].decode(errors="ignore")

    roots = {size: workspace(scratch / str(size), map(page, range(size))) for size in SIZES}
    samples = {}

    def sample(case, size, command):
        milliseconds, megabytes, printed = measure(command)
        samples.setdefault(case, {}).setdefault(size, []).append((milliseconds, megabytes))
        return printed

    for turn in range(ROUNDS):
        query = chance.choice(files)[0]
        for size, root in roots.items():
            ours = [squads, "-C", root, "wiki", "search", "--", query]
            if turn < BUILD_ROUNDS:
                for index in [".squads", *PEERS]:
                    shutil.rmtree(root / index, ignore_errors=True)
                sample("First search, which builds the index: squads", size, ours)
                for name in PEERS:
                    sample(f"Build the index: {name}", size, [sys.executable, __file__, "--peer", name, root])
            assert "Page" in sample("Search: squads", size, ours)
            (root / f".agents/wiki/p{turn}.md").write_text(f"# Edited {turn}\n\n{query}")
            assert f"Edited {turn}" in sample("Search just after an edit: squads", size, ours)
            for name in PEERS:
                seconds = sample(f"Search: {name}", size, [sys.executable, __file__, "--peer", name, root, query])
                inside = samples.setdefault(f"Search, not counting Python's start: {name}", {})
                inside.setdefault(size, []).append((float(seconds) * 1e3, 0))

    print("\n| Case | " + " | ".join(f"{size:,} pages" for size in SIZES) + " |\n|---|--:|--:|--:|")
    for case, by_size in sorted(samples.items()):
        medians = [map(statistics.median, zip(*by_size[size], strict=False)) for size in SIZES]
        print(f"| {case} | " + " | ".join(f"{ms:,.0f} ms" + f", {mb:.0f} MB" * (mb > 0) for ms, mb in medians) + " |")


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        act_as_peer(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            for benchmark in [recall, speed]:
                benchmark(sys.argv[1], Path(folder), list(labelled(Path(sys.argv[2]))))
