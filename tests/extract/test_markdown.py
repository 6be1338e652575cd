"""Markdown is compared by what it renders to wherever its style does not matter."""

import unicodedata
from html import escape

import lxml.html
import pytest
import turbohtml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lexicon_pipelines import extract_content
from lexicon_pipelines.extract.markdown import MAX_CHARACTERS, to_sections, to_text
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.preparing import prepare

URL = "https://example.test/docs/a"
PARSER = MarkdownIt("commonmark").enable("table")
INTRO = "<main><h1>Frost</h1><p>Cover the seedlings before the first cold night of the year, and water at noon.</p>"


def body_of(html):
    document = turbohtml.parse(f"<!doctype html><body>{html}")
    prepare(document)
    return document.select_one("body")


def sections(html):
    return to_sections(body_of(html), Page.of(html, URL))


def markdown(html):
    return "\n\n".join(section.markdown for section in sections(html))


def text(html):
    return to_text(body_of(html))


def rendered(html):
    return lxml.html.fromstring(f"<div>{PARSER.render(markdown(html))}</div>")


def chosen(html):
    """Return the Markdown that is left of this once the content has been chosen."""
    return extract_content(INTRO + html, URL).markdown.split("\n\n", 2)[2]


def grid(html):
    return [[cell.text_content() for cell in row] for row in rendered(html).iter("tr")]


def test_the_text_has_a_line_for_each_paragraph_item_and_row_and_code_as_it_is():
    html = """<h2>Use</h2><blockquote><p>See <a href="/b">this</a>,\n or&nbsp; <b>that</b>.</p><p>&nbsp;</p>
        </blockquote><ol><li>One<ul><li>Two<pre>if a:\n\n\tb  =  1\n</pre></ul></ol><img src="a.png" alt="A plot">
        <table><caption>Sizes</caption><tr><th>a</th><th>b</th><tr><td><p>1</p></td><td><p>2</p></td></table>"""
    assert text(html) == "Use\nSee this, or that.\nOne\nTwo\nif a:\n\n\tb  =  1\nSizes\na b\n1 2"


def test_reading_the_text_leaves_the_tree_as_it_was():
    body = body_of("<ol><li>2<sup>3</sup><pre>a\nb</pre></ol><table><tr><td>a<td>b</table>")
    before = body.html
    to_text(body)
    assert body.html == before


@pytest.mark.parametrize(
    "html",
    [
        *(f"<{tag}>one</{tag}><{tag}>two</{tag}>" for tag in ("center", "legend", "form", "label", "dt", "summary")),
        "<table><tr><td>one</td><td>two</td></tr></table>",
        "<a href='/b'><div>one</div><div>two</div></a>",
        "<h2><div>one</div><div>two</div></h2>",
        "<table><tr><th><p>one</p><p>two</p></th></tr></table>",
        "<table><tr><th>one<br>two</th></tr></table>",
        "<p>x <code><div>one</div><div>two</div></code></p>",
    ],
)
def test_the_words_of_adjacent_blocks_stay_apart(html):
    assert text(html).split()[-2:] == rendered(html).text_content().split()[-2:] == ["one", "two"]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("2<sup>31</sup> or 10<sup>-3</sup> or 2<sup>n + 1</sup>", "2^31 or 10^-3 or 2^(n + 1)"),
        ("H<sub>2</sub>O, x<sub>i</sub> and 101<sub>2</sub>", "H2O, x_i and 101_2"),
        ("the 1<sup>st</sup> Acme<sup>®</sup>", "the 1st Acme®"),
        ("a<sup><a href='#n'>1</a></sup> b<a href='#n'><sup>2</sup></a> c<sup>[3]</sup>", "a[1] b[2] c[3]"),
        ("<sup>1</sup>A note", "1 A note"),
        ("e<sup>x<sup>2</sup></sup>", "e^(x^2)"),
        ("<ruby>漢<rt>kan</rt>字<rt>ji</rt></ruby> hy&shy;phen", "漢字 hyphen"),
    ],
)
def test_superscripts_and_subscripts_keep_their_meaning(html, expected):
    assert text(html) == rendered(html).text_content().strip() == expected


def test_sections_begin_at_the_headings_that_are_in_no_list_or_quote():
    html = """<p>Lead</p><h1 id="a">A <code>b_c</code> *</h1><pre># no heading</pre>
        <blockquote><h2>Quoted</h2></blockquote><ol><li><h2>Step</h2></ol><h3> </h3><b><h3>Last</h3></b>"""
    found = sections(html)
    assert [(each.level, each.heading, each.anchor) for each in found] == [
        (0, "", None),
        (1, "A b_c *", "a"),
        (3, "Last", None),
    ]
    assert [each.markdown.splitlines()[0] for each in found] == ["Lead", r"# A `b_c` \*", "### Last"]


@pytest.mark.parametrize(
    ("html", "anchor"),
    [
        ('<section id="no"><h2 id="it">T</h2></section>', "it"),
        ('<section id="it"><span id="old"></span><h2>T</h2></section>', "it"),
        ('<div class="sect1" id="it"><div class="titlepage"><div><div><h2>T</h2></div></div></div></div>', "it"),
        ('<h2><a name="it"></a>T</h2>', "it"),
        ('<h2><span class="mw-headline" id="it">T</span></h2>', "it"),
        ('<p>Before</p><a id="it"></a>\n<!-- c --><h2>T</h2>', "it"),
        ('<h2>T<a class="headerlink" href="#caf%C3%A9">¶</a></h2>', "café"),
        ('<section id="no"><p>Before</p><h2>T</h2></section>', None),
        ('<div id="content"><h1>T</h1></div>', None),
    ],
)
def test_a_heading_has_the_anchor_that_its_generator_gave_it(html, anchor):
    assert (sections(html)[-1].heading, sections(html)[-1].anchor) == ("T", anchor)


@pytest.mark.parametrize(
    "heading",
    [
        '<h2>Use<a class="headerlink" href="#use">¶</a></h2>',
        '<h2>Use<a class="headerlink" href="#use">\uf0c1</a></h2>',
        '<h2><a href="/docs/a#use">#</a> Use</h2>',
        '<h2>Use<a class="hash-link" href="#use">\u200b</a></h2>',
        '<h2>Use<a class="anchor" href="#use"><span>Permalink</span></a></h2>',
        '<h2><a class="anchor" href="#use">Use</a></h2>',
        '<h2>Use</h2><a class="sl-anchor-link" href="#use">Section titled “Use”</a>',
        '<h2><i class="material-icons">build</i>Use</h2>',
        '<h2>Use<span class="mw-editsection">[<a href="/edit">edit</a>]</span></h2>',
    ],
)
def test_a_heading_has_no_permalink(heading):
    assert (markdown(heading), text(heading)) == ("## Use", "Use")


def test_headings_come_out_of_the_links_and_lists_that_lay_out_cards():
    html = '<ul><li><a href="/k"><h3>Kettle</h3><p>Two litres</p></a></li></ul>'
    assert markdown(html) == "### [Kettle](https://example.test/k)\n\nTwo litres"


CODE = "if a:\n    b  = '```'\n\nc"
LINES = CODE.split("\n")


def each_line(template):
    return "".join(template.format(number=number, line=line) for number, line in enumerate(LINES, 1))


@pytest.mark.parametrize(
    ("html", "language"),
    [
        (f'<pre><code class="hljs language-c++">{CODE}\n</code><button>Copy</button></pre>', "c++"),
        (f'<div class="highlight-python3"><div class="highlight"><pre>{CODE}</pre></div></div>', "python3"),
        (f'<div class="highlight-default"><pre>{CODE}</pre><span class="copy-btn">Copy</span></div>', ""),
        (f'<div class="highlight highlight-source-go"><pre>{CODE}</pre></div>', "go"),
        (f'<pre class="brush: js; gutter: true">{CODE}</pre>', "js"),
        (f'<pre class="sourceCode r"><code>{CODE}</code></pre>', "r"),
        (f'<pre class="line-numbers" data-lang="sh">{CODE}</pre>', "sh"),
        (f'<pre data-lang="a`b">{CODE}</pre>', ""),
        (f'<div class="lang-en"><div><p>{"</p>"}<section><pre>{CODE}</pre></section></div></div>', ""),
        (f'<div><pre class="line-numbers">1\n2\n3\n4</pre><pre class="rust">{CODE}</pre></div>', "rust"),
        (f'<div class="language-js"><pre>{CODE}</pre><div class="line-numbers-wrapper">1<br>2</div></div>', "js"),
        (
            '<div class="highlight-c"><div class="highlight"><table class="highlighttable"><tr><td class="linenos">'
            f'<div><pre>1\n2\n3\n4</pre></div></td><td class="code"><div><pre>{CODE}</pre></div></td></table>',
            "c",
        ),
        (f"<table><tr><td><pre>1\n2\n3\n4</pre></td><td><pre>{CODE}</pre></td></table>", ""),
        ("<pre>" + each_line('<span class="linenos">{number}</span>{line}\n') + "</pre>", ""),
        ("<pre>" + each_line('<span class="token-line">{line}<br></span>') + "</pre>", ""),
        ("<pre>" + each_line('<span class="line">{line}</span>') + "</pre>", ""),
        ("<pre>" + each_line("<div><div class=gutter>{number}</div><div>{line}</div></div>") + "</pre>", ""),
        ("<pre>" + each_line("<div>{line}<br></div>") + "</pre>", ""),
        (f'<div><code class="language-py">{CODE}</code></div>', "py"),
        (
            '<div class="fragment">'
            + each_line('<div class="line"><span class="lineno">{number}</span>&nbsp;{line}</div>\n'),
            "",
        ),
        ('<div class="blob-wrapper"><table>' + each_line('<tr><td>{number}<td class="blob-code">{line}'), ""),
    ],
)
def test_a_code_block_has_its_language_and_its_white_space_and_nothing_else(html, language):
    assert chosen(html) == f"````{language}\n{CODE}\n````"
    assert text(html) == CODE


def test_numbers_that_are_the_code_or_the_data_stay():
    html = "<pre>1\n2</pre><table><tr><td><pre>404</pre></td><td><pre><span class='ln'>x</span></pre></td></tr></table>"
    assert text(html).split() == ["1", "2", "404", "x"]


def test_lists_nest_and_keep_their_numbers():
    html = '<ol start="3"><li>a<ul><li>b<pre>c\n  d</pre></ul><li value="9">e</ol><ol start="-1"><li>f</ol>'
    tree = rendered(html)
    assert tree.xpath("ol/@start") == ["3"]
    assert tree.xpath("ol/li/ul/li/pre/code/text()") == ["c\n  d\n"]
    assert "<" not in markdown(html)


def test_terms_signatures_and_summaries_stand_out_above_what_they_introduce():
    html = """<dl><dt><b>Frost</b> day</dt><dd>Below zero.</dd><dt class="sig"><em>class</em> <span>a_b</span>(*c)
        <a href="/src"><span class="viewcode-link">[source]</span></a></dt><dd>Thaws.</dd></dl>
        <details><summary>Why?</summary>Ice.</details>"""
    assert chosen(html) == "**Frost day**\n\nBelow zero.\n\n`class a_b(*c)`\n\nThaws.\n\n**Why?**\n\nIce."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("A <b>café</b>.", "A **café**."),
        ("A <b><i>R&amp;D</i></b> lab", "A **R&D** lab"),
        ("A <b>“word”</b> and<b>“one”</b>more", "A **“word”** and“one”more"),
    ],
)
def test_emphasis_in_one_section_does_not_change_how_another_is_written(html, expected):
    first, second = sections(f"<p>{html}</p><h2>Next</h2><p><b>Bold</b></p>")
    assert second.markdown == "## Next\n\n**Bold**"
    assert first.markdown == expected


def test_a_style_keeps_line_breaks_without_html():
    html = '<div style="white-space: pre-wrap">a\nb  <code style="white-space:pre">c</code>\n\nd</div>'
    assert (text(html), markdown(html)) == ("a\nb c\nd", "a  \nb `c`\n\nd")


def test_two_line_breaks_end_a_paragraph():
    tree = rendered("<div><br>a<br>b<br> <br>c</div>")
    assert [paragraph.text_content() for paragraph in tree] == ["a\nb", "c"]


def test_footnotes_keep_their_numbers_and_lose_their_links_back():
    html = """<aside class="footnote"><span class="label">[<a href="#r">1</a>]</span><p>Not in May.</p></aside>
        <footer class="footnotes"><ol><li>Nor June. <a href="#r2">↩︎</a></li></ol></footer>"""
    assert chosen(html) == "\\[1\\] Not in May.\n\n1. Nor June."


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><th>a|b<th>c<tr><td><code>d | e</code><td>f<br>g", [["a|b", "c"], ["d | e", "f g"]]),
        ("<tr><th>a<td>1<tr><th>b<td>2", [["", ""], ["a", "1"], ["b", "2"]]),
        ("<tr><td><b>a</b><td><b>b</b><tr><td>1<td>2", [["a", "b"], ["1", "2"]]),
        ("<tr><th>a<tr><td>1<td>2", [["a", ""], ["1", "2"]]),
        (
            "<tr><th>a<th colspan=2>b<tr><td rowspan=2>1<td>2<td>3<tr><td colspan=2>4<tr><td>5<td>6<td>7",
            [["a", "b", "b"], ["1", "2", "3"], ["1", "4", ""], ["5", "6", "7"]],
        ),
        ("<tr><th>a<th>b<tr><td>1<td rowspan=0>2<tr><td>3", [["a", "b"], ["1", "2"], ["3", "2"]]),
        ("<thead><tr><th rowspan=9>a<th>b<tbody><tr><td>1<td>2", [["a", "b"], ["1", "2"]]),
        (f"<tr><th>a<th>b<tr><td colspan={'9' * 5000}>1", [["a", "b"], ["1", ""]]),
    ],
)
def test_a_table_is_a_grid_with_each_value_in_its_column(rows, expected):
    assert grid(f"<table>{rows}</table>") == expected
    assert "<t" not in markdown(f"<table>{rows}</table>")


def test_a_table_that_lays_out_a_page_gives_its_blocks():
    inner = "<table><tr><th>a<th>b<tr><td>1<td>2</table>"
    tree = rendered(f"<table><tr><td><h2>Title</h2><td>Side<tr><td><pre>a\n b</pre><td>{inner}</table>")
    assert [block.tag for block in tree] == ["h2", "p", "pre", "table"]
    assert tree.xpath("//td/text()") == ["1", "2"]


TEX = r"\frac{a_1}{b_2}"
MATHML = f'<math><semantics><mi>x</mi><annotation encoding="application/x-tex">{TEX}</annotation></semantics></math>'


@pytest.mark.parametrize(
    "formula",
    [
        MATHML,
        f'<span class="katex"><span>{MATHML}</span><span class="katex-html" aria-hidden="true">ab</span></span>',
        f'<span class="MathJax_Preview">ab</span><span class="MathJax">ab</span><script type="math/tex">{TEX}</script>',
        f"<mjx-container><mjx-math>ab</mjx-math><mjx-assistive-mml>{MATHML}</mjx-assistive-mml></mjx-container>",
        f'<span class="mwe-math-element"><span style="display: none">{MATHML}</span><img src="a" alt="b"></span>',
        rf'<span class="math notranslate">\({TEX}\)</span>',
        f'<img class="math" src="a.png" alt="{TEX}">',
    ],
)
def test_a_formula_is_its_tex_once(formula):
    assert chosen(f"<p>So {formula} holds.</p>") == f"So $`{TEX}`$ holds."
    assert text(f"<p>So {formula} holds.</p>") == f"So {TEX} holds."


def test_other_formulas():
    assert chosen(rf'<div class="math">\[{TEX}\]</div>') == f"```math\n{TEX}\n```"
    assert chosen("<math><msup><mi>x</mi><mn>2</mn></msup><mo>+</mo><mn>1</mn></math>") == "$x^{2} + 1$"
    assert chosen('<div class="math"><p>Algebra</p><p>Geometry</p></div>') == "Algebra\n\nGeometry"
    assert not rendered('<script type="math/tex"><img src=a> [a](b)</script>').xpath("//img | //a")


@pytest.mark.parametrize(
    "html",
    [
        """<div role="tablist"><button role="tab" aria-controls="b">Mac</button><button role="tab" aria-controls="a">
        Linux</button></div><div role="tabpanel" id="a">apt</div><div role="tabpanel" id="b" hidden>brew</div>""",
        """<ul role="tablist"><li role="tab">Linux<li role="tab">Mac</ul>
        <div><div role="tabpanel">apt</div><div role="tabpanel" style="display:none">brew</div></div>""",
        """<div class="tabbed-set"><input><input><div class="tabbed-labels"><label>Linux</label><label>Mac</label></div>
        <div class="tabbed-content"><div class="tabbed-block">apt</div><div class="tabbed-block">brew</div>""",
        """<input><label class="sd-tab-label">Linux</label><div class="sd-tab-content">apt</div>
        <input><label class="sd-tab-label">Mac</label><div class="sd-tab-content">brew</div>""",
        """<ul class="nav"><li><a data-toggle="tab" href="#a">Linux</a><li><a data-toggle="tab" href="#b">Mac</a></ul>
        <div class="tab-pane" id="a">apt</div><div class="tab-pane" id="b">brew</div>""",
    ],
)
def test_each_tab_is_shown_under_its_label(html):
    assert chosen(html) == "**Linux**\n\napt\n\n**Mac**\n\nbrew"


def test_tabs_within_a_tab_keep_their_own_labels():
    tabs = "<b role=tab>{}</b><b role=tab>{}</b><div role=tabpanel>{}</div><div role=tabpanel>{}</div>"
    assert text(tabs.format("A", "B", tabs.format("C", "D", "c", "d"), "b")).split() == list("ACcDdBb")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<a href="../b?c=1#d e" title="t">x</a>', "[x](https://example.test/b?c=1#d%20e)"),
        ('<a href="#d">x</a>', f"[x]({URL}#d)"),
        ('<base href="https://other.test/v2/"><a href="b">x</a>', "[x](https://other.test/v2/b)"),
        ('<a href="mailto:a@example.test">x</a>', "[x](mailto:a@example.test)"),
        (
            '<a href=" JaVa\nscript:go()">x</a> <a href="data:text/html,a">y</a> <a href="#">z</a><a href="/b"></a>',
            "x y z",
        ),
        ('<img src="p.png" alt="A [plot]">', r"![A \[plot\]](https://example.test/docs/p.png)"),
        ('<img src="data:image/gif;base64,AA" data-src="/p.png" alt="A">', "![A](https://example.test/p.png)"),
        ('<img srcset="/p.png 1x, /q.png 2x" alt="A">', "![A](https://example.test/p.png)"),
        ('<img alt="A"><noscript><img src="/p.png" alt="A"></noscript>', "![A](https://example.test/p.png)"),
        ('<img src="data:image/gif;base64,AA" alt="A"><img src="/t.gif" width="1" height="1">', "A"),
    ],
)
def test_links_and_images_are_absolute_and_run_no_code(html, expected):
    assert markdown(html) == expected


LOOKS_LIKE_MARKUP = st.lists(
    st.sampled_from(
        [
            *"\\`*_~#>-+=|[]()!<&$:.\n a1\xa0\x01\xad\u1fef\u0301é“。\u3000",
            *("```", "~~~", "---", "1. ", "2) ", "    ", "<b>", "</p>", "<!--", "&amp;", "&#35;", "[a](b)", "[a]: b"),
            "<http://a.test>",
        ]
    ),
    min_size=1,
    max_size=8,
).map("".join)
PLACES = (
    "<p>{}</p><p>{}</p>",
    "<p>{}<br>{}</p>",
    "<p><span>{}</span><span>{}</span></p>",
    "<h2>{}</h2>{}",
    "<ul><li>{}<ol><li>{}</ol></ul>",
    "<blockquote>{}</blockquote>{}",
    "<p><b>{}</b><i>{}</i></p>",
    "<p><b>{}</b>{}</p>",
    "<p>{}<i>{}</i></p>",
    "<p><b>{}<i>{}</i></b></p>",
    "<p><b><br>{}<br></b>{}</p>",
    "<p style='white-space: pre-wrap'>{}<code>{}</code></p>",
    "<p>{}<a href='/b'>{}</a></p>",
    "<p>{}<code>{}</code></p>",
    "<p><code>{}</code>{}</p>",
    "<dl><dt>{}<dd>{}</dl>",
    "<table><tr><th>{}<th><code>{}</code></table>",
    "<ul><li>{}<pre>{}</pre></ul>",
)


def visible(string):
    return "".join(unicodedata.normalize("NFD", string.replace("\x01", "").replace("\xad", "")).split())


@settings(max_examples=500)
@given(st.sampled_from(PLACES), LOOKS_LIKE_MARKUP, LOOKS_LIKE_MARKUP)
def test_text_that_looks_like_markdown_or_html_stays_text(place, first, second):
    html = place.format(escape(first), escape(second))
    assert visible(rendered(html).text_content()) == visible(text(html)) == visible(first + second)


TAGS = "a b blockquote br code dt h2 img li math mfrac ol p pre sup table td th tr ul xmp svg noscript label summary"
ATTRIBUTES = ["", " href=#a", " colspan=2 rowspan=3", " role=tab", " role=tabpanel", " class=math", " class=gutter"]
SOUP = st.lists(
    st.builds("<{}{}>".format, st.sampled_from(TAGS.split()), st.sampled_from(ATTRIBUTES))
    | st.builds("</{}>".format, st.sampled_from(TAGS.split()))
    | st.sampled_from(
        ["word ", "1", "\0", "&#0;", "&#xD800;", "\x1b", "\x010", "&#13;", "\x85", "e", "\u0301", "<!--"]
    ),
    max_size=25,
).map("".join)


@settings(max_examples=200)
@given(SOUP)
def test_any_markup_gives_text_that_a_database_takes(html):
    for output in text(html), markdown(html):
        assert unicodedata.is_normalized("NFC", output)
        assert not {each for each in output if unicodedata.category(each) in ("Cc", "Cs")} - {"\n", "\t"}
    for section in sections(html):
        assert section.level == 0 or section.markdown.startswith("#" * section.level + " ")


def test_a_combining_mark_does_not_join_the_markup_before_it():
    assert rendered("a<b>(b)</b>\u0338c").text_content() == "a(b)c\n"


def test_blank_elements_give_no_empty_blocks():
    assert markdown("a<div><span>&nbsp;</span></div><blockquote> </blockquote><ul><li></ul><p>b") == "a\n\nb"


def test_a_pile_of_accents_is_cut():
    html = "<p>x" + "\u0301\u0316" * 100_000
    assert len(text(html)) == len(markdown(html)) == 31


def test_a_huge_page_is_cut():
    html = f"<h2>Part</h2><p>{'word ' * 2000}</p>" * 120
    assert MAX_CHARACTERS - 2 <= len(text(html)) <= MAX_CHARACTERS
    assert MAX_CHARACTERS - 2 <= len(markdown(html)) <= MAX_CHARACTERS


def test_the_cut_makes_no_html_of_code():
    assert markdown(f"<p>{'a' * (MAX_CHARACTERS - 10)} <code>&lt;script&gt; and more</code></p>").endswith("aaa")


@pytest.mark.parametrize(
    "hostile",
    [
        pytest.param("<ul><li>a" * 2000, id="lists"),
        pytest.param("<blockquote>a" * 2000, id="quotes"),
        pytest.param("<table><tr><td>a" * 2000, id="tables"),
        pytest.param("<math>" + "<mfrac><mi>a</mi>" * 2000 + "</math>", id="fractions"),
        pytest.param("<table><tr>" + "<th rowspan=0 colspan=999>a" * 1000 + "<tr><td>a" * 1000, id="spans"),
        pytest.param("<table><tr>" + "<th>a" * 1000 + "<tr><td>a" * 1000, id="one wide row"),
    ],
)
def test_hostile_markup_does_not_multiply_the_output(hostile):
    html = hostile + "<p>The end</p>"
    for output in text(html), markdown(html):
        assert len(output) < 4 * len(html)
        assert "The end" in output
        assert "<" not in output


def test_a_task_says_whether_it_is_done():
    tasks = (f"<li class=task-list-item><input type=checkbox {state}>{state}</li>" for state in ("checked", "open"))
    assert extract_content(f"<ul>{''.join(tasks)}</ul>", "https://example.test/").markdown == "- ☑ checked\n- ☐ open"
