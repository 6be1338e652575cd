// Lets the report's tables be searched, sorted and saved. report_tables.py packs the findings, and a table unpacks its
// own when it is first used. Pages' text enters the document only as text nodes.

const FIRST_ENTRIES = Number(document.body.dataset.firstEntries);
const FIRST_PAGES = Number(document.body.dataset.firstPages);
const MORE = 100;
const COLUMNS = ["url", "related_url", "detail", "first_seen_at"];
const CSV_LINES_AT_ONCE = 10_000; // all lines may be too long for one string
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

const collator = new Intl.Collator("en", { numeric: true });
const number = (value) => value.toLocaleString("en");
const failure = (error) => `This browser could not do that: ${error.message}`;

function once(make) {
  let made;
  return () => (made ??= make());
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpack(name) {
  const blocks = Array.from(document.getElementsByClassName(name), (block) => {
    const binary = atob(block.textContent);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  });
  return Promise.all(blocks);
}

function decodeLetters(url) {
  return url.replace(/(?:%[89a-f][0-9a-f])+/gi, (encoded) => {
    try {
      const letters = decodeURIComponent(encoded);
      return /[\p{C}\p{Z}]/u.test(letters) ? encoded : letters;
    } catch {
      return encoded;
    }
  });
}

function link(url, origin) {
  if (!/^https?:\/\//.test(url)) return element("span", { className: "url" }, url);
  const isBelowHome = url.startsWith(`${origin}/`) && url !== `${origin}/`;
  const shown = decodeLetters(isBelowHome ? url.slice(origin.length) : url);
  return element("a", { className: "url", href: url, target: "_blank" }, shown);
}

// The quotes keep a spreadsheet that splits at semicolons from starting a cell inside of the text.
const csvCell = (text) => `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;

// A browser that has no room for a blob says so only when it is read. Waiting also lets it move earlier ones to disk.
async function stored(lines) {
  const blob = new Blob([lines.join("")]);
  await blob.slice(-1).arrayBuffer().catch(() => {
    throw new Error("it has no room for so large a CSV. Save one check at a time, or narrow it with a search.");
  });
  return blob;
}

function saveCsv(name, pieces) {
  const heading = `\ufeff${["check", "severity", ...COLUMNS].join()}\r\n`; // by that mark, Excel knows UTF-8
  const href = URL.createObjectURL(new Blob([heading, ...pieces], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

class Site {
  constructor(article) {
    Object.assign(this, article.dataset);
    this.texts = once(async () => (await unpack(`${article.id}-texts`)).flat());
    this.searchable = once(async () => (await this.texts()).map((text) => decodeLetters(text).toLowerCase()));
    const tables = Array.from(article.querySelectorAll("details"), (section) => new Table(section, this));

    article.querySelector(".save-all")?.addEventListener("click", ({ target }) => {
      this.saveAll(tables.filter((table) => table.state === "current")).catch((error) => (target.textContent = failure(error)));
    });
    for (const anchor of article.querySelectorAll("a[href^='#']")) {
      const table = tables.find((each) => `#${each.section.id}` === anchor.hash);
      anchor.addEventListener("click", () => table?.reveal("onlyNew" in anchor.dataset));
    }
  }

  async saveAll(tables) {
    const pieces = [];
    for (const table of tables) {
      await table.load();
      pieces.push(...(await table.csv(table.url.keys())));
    }
    saveCsv(`${this.key}-findings`, pieces);
  }
}

// A finding is a position in the columns, which hold positions in the site's texts. An entry is a list of findings.
class Table {
  sorting = null;
  entries = null; // that match, in order
  load = once(() => this.unpackColumns());

  constructor(section, site) {
    Object.assign(this, section.dataset, { section, site, isGrouped: "grouped" in section.dataset });
    this.search = section.querySelector("[type=search]");
    this.onlyNew = section.querySelector("[type=checkbox]");
    this.headings = [...section.querySelectorAll("th")];
    this.body = section.querySelector("tbody");
    this.status = section.querySelector("[role=status]");

    section.addEventListener("input", () => this.attempt(() => this.refresh()));
    section.addEventListener("click", ({ target }) => {
      if (target.matches(".sort")) this.attempt(() => this.sortBy(target.parentElement));
      if (target.matches(".more")) this.attempt(() => this.showMore());
      if (target.matches(".more-pages")) this.attempt(() => this.showMorePages(target));
      if (target.matches(".save")) this.attempt(() => this.save());
    });
  }

  // Actions take turns, so that a search that has just been typed holds for the CSV.
  attempt(action) {
    this.section.ariaBusy = "true";
    const turn = (this.lastTurn = Promise.resolve(this.lastTurn)
      .then(this.load)
      .then(action)
      .catch((error) => (this.status.textContent = failure(error)))
      .finally(() => (this.section.ariaBusy = String(turn !== this.lastTurn))));
  }

  reveal(onlyNew) {
    this.section.open = true;
    if (this.onlyNew && this.onlyNew.checked !== onlyNew) this.onlyNew.click();
  }

  async unpackColumns() {
    const blocks = await unpack(this.section.id);
    this.texts = await this.site.texts();
    const length = blocks.reduce((sum, block) => sum + block[0].length, 0);
    COLUMNS.forEach((name, column) => {
      const positions = (this[name] = new Uint32Array(length));
      let finding = 0;
      for (const block of blocks) {
        let position = 0;
        for (const step of block[column]) positions[finding++] = position += step;
      }
    });
  }

  text(column, finding) {
    return this.texts[this[column][finding]];
  }

  isNew(finding) {
    return this.state === "current" && this.texts[this.first_seen_at[finding]] === this.site.newAt;
  }

  // Returns the entries for what the controls now say. Each word has to be in a finding's URLs or its detail.
  async select() {
    const wanted = JSON.stringify([this.search.value, this.onlyNew?.checked, this.sorting]);
    if (wanted === this.selected) return this.entries;
    const words = decodeLetters(this.search.value).toLowerCase().split(/\s+/).filter(Boolean);
    const onlyNew = this.onlyNew?.checked;
    const searchable = words.length ? await this.site.searchable() : [];
    const hits = words.map((word) => searchable.map((text) => text.includes(word)));
    const { url, related_url, detail, texts } = this;
    const entries = [];
    let entry;
    for (let finding = 0; finding < url.length; finding++) {
      if (onlyNew && !this.isNew(finding)) continue;
      if (!hits.every((hit) => hit[url[finding]] || hit[related_url[finding]] || hit[detail[finding]])) continue;
      const hasSameCause = this.isGrouped && entry && texts[related_url[entry.findings[0]]] === texts[related_url[finding]];
      if (hasSameCause) entry.findings.push(finding);
      else entries.push((entry = { findings: [finding], new: 0 }));
      entry.new += this.isNew(finding);
    }
    this.selected = wanted;
    this.isFiltered = words.length > 0 || onlyNew;
    return (this.entries = entries.sort(this.order()));
  }

  order() {
    const byCount = (one, other) => one.findings.length - other.findings.length;
    if (!this.sorting) return (one, other) => byCount(other, one) || other.new - one.new;
    const { column, sign } = this.sorting;
    if (column === "count") return (one, other) => sign * byCount(one, other);
    const key = (entry) => this.text(column === "pages" ? "url" : column, entry.findings[0]);
    return (one, other) => sign * collator.compare(key(one), key(other));
  }

  sortBy(heading) {
    const column = heading.className;
    const firstSign = column === "count" ? -1 : 1;
    this.sorting = { column, sign: column === this.sorting?.column ? -this.sorting.sign : firstSign };
    for (const each of this.headings) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", this.sorting.sign > 0 ? "ascending" : "descending");
    return this.refresh();
  }

  async refresh() {
    await this.select();
    this.body.replaceChildren();
    this.addRows(FIRST_ENTRIES);
  }

  async showMore() {
    await this.select();
    const shown = this.body.rows.length;
    this.addRows(MORE);
    this.body.rows[shown]?.querySelector("a")?.focus({ preventScroll: true });
  }

  addRows(count) {
    const { entries, body } = this;
    body.append(...entries.slice(body.rows.length, body.rows.length + count).map((entry) => this.row(entry)));
    const isCut = body.rows.length < entries.length;
    const extent = `${isCut ? `The first ${number(body.rows.length)} of ` : ""}${number(entries.length)}`;
    const matches = entries.length ? `${extent} that match${entries.length === 1 ? "es" : ""}.` : "Nothing matches.";
    this.status.textContent = this.isFiltered ? matches : isCut ? `${extent}.` : "";
    this.section.querySelector(".more").classList.toggle("spent", !isCut);
  }

  row(entry) {
    const cells = this.headings.map(({ className, textContent }) => {
      const cell = element("td", { className }, ...this.cell(className, entry.findings));
      cell.dataset.label = textContent;
      return cell;
    });
    if (entry.new) {
      const label = entry.new === entry.findings.length ? "New" : `${number(entry.new)} new`;
      cells[0].append(" ", element("span", { className: "badge new" }, label));
    }
    return element("tr", {}, ...cells);
  }

  cell(column, findings) {
    if (column === "count") return [number(findings.length)];
    if (column === "pages") {
      const [list, button] = [element("ul", {}), element("button", { className: "more-pages" })];
      return this.addPages(list, button, findings, FIRST_PAGES) ? [list, button] : [list];
    }
    const text = this.text(column, findings[0]);
    return text ? [column === "detail" ? text : link(text, this.site.origin)] : [];
  }

  async showMorePages(button) {
    if (!button.isConnected) return;
    const [list, position] = [button.previousElementSibling, button.closest("tr").sectionRowIndex];
    const shown = list.children.length;
    const { findings } = (this.entries ?? (await this.select()))[position];
    if (!this.addPages(list, button, findings, MORE)) button.remove();
    list.children[shown].querySelector("a")?.focus({ preventScroll: true });
  }

  // Returns how many are left.
  addPages(list, button, findings, count) {
    for (const finding of findings.slice(list.children.length, list.children.length + count)) {
      const detail = this.text("detail", finding);
      const own = detail && detail !== this.text("detail", findings[0]) ? [element("small", {}, detail)] : [];
      list.append(element("li", {}, link(this.text("url", finding), this.site.origin), ...own));
    }
    const left = findings.length - list.children.length;
    button.textContent = `and ${number(left)} more`;
    return left;
  }

  async save() {
    const findings = (await this.select()).flatMap((entry) => entry.findings);
    saveCsv(`${this.site.key}-${this.check}${this.state === "fixed" ? "-fixed" : ""}`, await this.csv(findings));
  }

  async csv(findings) {
    const start = `${csvCell(this.check)},${csvCell(this.severity)}`;
    const [pieces, lines] = [[], []];
    for (const finding of findings) {
      lines.push(`${start},${COLUMNS.map((column) => csvCell(this.text(column, finding))).join()}\r\n`);
      if (lines.length === CSV_LINES_AT_ONCE) pieces.push(await stored(lines.splice(0)));
    }
    return [...pieces, await stored(lines)];
  }
}

for (const article of document.querySelectorAll("article")) new Site(article);
for (const control of document.querySelectorAll("[hidden], :disabled")) control.hidden = control.disabled = false;

const linked = document.getElementById(location.hash.slice(1));
if (linked?.matches("details")) linked.open = true;

// Not every browser lets a style sheet open them.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const section of closed) section.open = true;
  addEventListener("afterprint", () => closed.forEach((section) => (section.open = false)), { once: true });
});
