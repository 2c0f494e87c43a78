//! A comparison, for a terminal.

use std::collections::BTreeMap;
use std::io;

use anstyle::{AnsiColor, Style};
use skprof_analysis::{
    AlikeChanges, Change, ComparedRow, Comparison, Evidence, Rank, Side, Verdict, short_superkernel,
};
use skprof_formats::units::counted;

use super::words::{interval, percent_of, signed, signed_percent};
use super::{Args, steps};
use crate::cli::summary::tasks::with_shapes;
use crate::cli::table::{BOLD, DIM, Screen};

pub(super) fn print(comparison: &Comparison, args: &Args) -> io::Result<()> {
    let Comparison { rows, unmatched, .. } = comparison;
    let places = || {
        rows.iter()
            .map(|it| (it.rank, &it.model))
            .chain(unmatched.iter().map(|it| (it.rank, &it.model)))
    };
    let first = places().next();
    let mut page = Page {
        screen: Screen::new(),
        top: args.top,
        ranks: places().any(|(rank, _)| Some(rank) != first.map(|it| it.0)),
        models: places().any(|(_, model)| Some(model) != first.map(|it| it.1)),
    };
    page.side("base  ", &args.base, comparison.base);
    page.side("new   ", &args.new, comparison.new);
    steps::print(&mut page.screen, comparison, args.top);
    page.totals(comparison);
    page.verdicts(("Verdicts", "by CANN's rule; times in us"), rows);
    page.verdicts(("Layers together", "where one alone ran too rarely"), &comparison.families);
    page.alike(("What explains the changes", ""), comparison.alike_causes());
    let heading = ("Nodes that changed", "where the whole launch did not");
    page.alike(heading, comparison.alike_hidden_nodes());
    page.replaced(rows);
    page.unmatched(comparison);
    page.screen.print()
}

struct Page {
    screen: Screen,
    top: usize,
    /// Whether there are several ranks, and several models.
    ranks: bool,
    models: bool,
}

fn microseconds(ns: Option<u64>) -> String {
    ns.map_or("-".into(), |ns| format!("{}.{:03}", ns / 1000, ns % 1000))
}

impl Page {
    fn side(&mut self, label: &str, path: &std::path::Path, evidence: Evidence) {
        let mut text = format!("{}: {}", path.display(), counted(evidence.launches, "launch"));
        if evidence.partial_launches > 0 {
            text += &format!(", and {} partial ones left out", evidence.partial_launches);
        }
        let flaw = if evidence.complete { "" } else { "; not complete" };
        let warning = AnsiColor::Yellow.on_default();
        self.screen.line(&[(DIM, label), (Style::new(), &text), (warning, flaw)]);
    }

    fn totals(&mut self, comparison: &Comparison) {
        let count = |verdict: Verdict| format!("{} {}", comparison.count(verdict), verdict.label());
        let regressed = count(Verdict::Regressed);
        let beneficial = count(Verdict::Beneficial);
        let neutral = count(Verdict::Neutral);
        let unknown = count(Verdict::InsufficientEvidence);
        let style = |verdict, colour: AnsiColor| match comparison.count(verdict) {
            0 => BOLD,
            _ => colour.on_default().bold(),
        };
        self.screen.line(&[]);
        self.screen.line(&[
            (style(Verdict::Regressed, AnsiColor::Red), &regressed),
            (BOLD, ", "),
            (style(Verdict::Beneficial, AnsiColor::Green), &beneficial),
            (BOLD, &format!(", {neutral}, {unknown}, {} unmatched", comparison.unmatched.len())),
        ]);
        let regressions =
            comparison.rows.iter().filter(|it| it.change.verdict == Verdict::Regressed);
        let doubtful = regressions.filter(|row| !row.beyond_chance).count();
        if doubtful > 0 {
            let rows = counted(comparison.rows.len() as u64, "row");
            let hint = format!(
                "Among {rows}, {doubtful} of the regressions may be chance, and would trip no gate."
            );
            self.screen.paragraph((DIM, ""), DIM, &hint);
        }
        if comparison.count(Verdict::InsufficientEvidence) > 0 {
            let hint =
                "A verdict needs 4 occurrences on each side, or 3 that agree: record more steps.";
            self.screen.paragraph((DIM, ""), DIM, hint);
        }
    }

    /// The first lines of a table, under a heading that says if there are more.
    fn table<const N: usize>(
        &mut self,
        (title, remark): (&str, &str),
        titles: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
    ) {
        if rows.len() == 0 {
            return;
        }
        let lines = rows.len();
        self.screen.heading(title, remark);
        self.screen.table(titles, rows.take(self.top));
        self.more(lines);
    }

    /// A name, with as much of its place as is needed to tell it from others.
    fn namer(&self) -> impl Fn(Rank, &str, &str) -> String + use<> {
        let &Self { ranks, models, .. } = self;
        move |rank, model, name| {
            let rank = if ranks { format!("r{rank} ") } else { String::new() };
            let model =
                if models && !model.is_empty() { format!("{model} ") } else { String::new() };
            format!("{rank}{model}{}", short_superkernel(name))
        }
    }

    fn verdicts(&mut self, heading: (&str, &str), rows: &[ComparedRow]) {
        let name = self.namer();
        let line = |row: &ComparedRow| {
            let Change { base, new, .. } = row.change;
            [
                row.change.verdict.label().into(),
                signed_percent(row.change.percent()),
                interval(row.certainty, base.p50_ns),
                microseconds(base.p50_ns),
                microseconds(new.p50_ns),
                microseconds(base.min_ns),
                microseconds(new.min_ns),
                format!("{}/{}", base.count, new.count),
                with_shapes(&name(row.rank, &row.model, &row.name), row.shapes.as_deref()),
            ]
        };
        let titles = [
            "<verdict",
            "p50",
            "99% interval",
            "base p50",
            "new p50",
            "base min",
            "new min",
            "count",
            "<name",
        ];
        self.table(heading, titles, rows.iter().map(line));
    }

    fn alike(&mut self, heading: (&str, &str), groups: Vec<AlikeChanges<'_>>) {
        let lines = groups.into_iter().map(|group| {
            let percent = percent_of(group.change_ns, Some(group.base_ns));
            let each = signed(group.change_ns / group.rows as i64);
            let family = group.first.family.clone();
            [each, signed_percent(percent), group.rows.to_string(), group.part, family]
        });
        self.table(heading, ["p50", "of part", "rows", "<part", "<family"], lines);
    }

    fn replaced(&mut self, rows: &[ComparedRow]) {
        let name = self.namer();
        let line = |row: &ComparedRow| {
            let replaced = row.replaced.as_ref()?;
            let note = if replaced.lost_parallelism { "lost parallelism?" } else { "" };
            let sum = microseconds(Some(replaced.sum_p50_ns));
            let operators = if row.name == row.family { String::new() } else { row.family.clone() };
            Some([name(row.rank, &row.model, &row.name), sum, note.into(), operators])
        };
        let lines: Vec<_> = rows.iter().filter_map(line).collect();
        let heading =
            ("What was replaced", "verdicts use the span of the operators, not their sum");
        self.table(heading, ["<superkernel", "sum p50", "<", "<operators"], lines.into_iter());
    }

    /// Reasons are shown whole, so each is a paragraph with the first few of its names.
    fn unmatched(&mut self, comparison: &Comparison) {
        const NAMES: usize = 3;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for it in &comparison.unmatched {
            groups.entry((it.side, &it.reason)).or_default().push(it);
        }
        if groups.is_empty() {
            return;
        }
        self.screen.heading("Not matched", "");
        let name = self.namer();
        for ((side, reason), items) in groups.iter().take(self.top) {
            let names = items.iter().take(NAMES).map(|it| name(it.rank, &it.model, &it.name));
            let more = (items.len() > NAMES).then(|| format!("{} more", items.len() - NAMES));
            let lead = if *side == Side::Base { "  base  " } else { "  new   " };
            self.screen.paragraph(
                (DIM, lead),
                Style::new(),
                &names.chain(more).collect::<Vec<_>>().join(", "),
            );
            self.screen.paragraph((DIM, "        "), DIM, reason);
        }
        self.more(groups.len());
    }

    fn more(&mut self, lines: usize) {
        if lines > self.top {
            let text = format!("  and {} more; see them with --top or --json", lines - self.top);
            self.screen.line(&[(DIM, &text)]);
        }
    }
}
