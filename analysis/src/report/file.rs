//! A report: the page with as many answers as fit, what matters most first.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use skprof_formats::units::count;

use super::answers::rows::{self, PageWanted, Table};
use super::answers::{answer, fit, inside, lanes, overview, warm};
use super::catalog::{Catalog, address};
use super::delivery::MOST_NODES;
use super::html;
use super::survey::Survey;
use super::wishes::{Wish, wishes};
use crate::error::Failure;
use crate::input::parallel;
use crate::observer::Progress;
use crate::view::Subject;
use crate::{LaunchId, Level, Observer, Rank, Stage, Summary, SuperkernelRow};

/// The most that a report weighs.
const MOST_BYTES: usize = 5_000_000;
/// Kept free for the words on what is left out.
const FOOTER_BYTES: usize = 2_000;
/// The most that tables take beyond their first pages.
const LATER_PAGES_BYTES: usize = 750_000;
/// The timeline gets no further step once it has taken so much.
const LANES_BYTES: usize = 1_000_000;
/// Wishes are drawn together until they have about so many records.
const BATCH_RECORDS: usize = 400_000;
/// An answer's text weighs about as much as so many records.
const RECORDS_FOR_AN_ANSWER: usize = 100;
/// Slower levels gain under a tenth.
const COMPRESSION: Compression = Compression::new(4);

/// The whole file.
pub fn file_html(subject: &Subject, observer: &dyn Observer) -> Result<String, Failure> {
    subject.summary(observer)?;
    subject.comparison(observer)?;
    let input_bytes = parallel::total_bytes(subject.inputs()?);
    let progress = Progress::begin(observer, Stage::Drawing, input_bytes);
    // The surveys, the timeline and the launches each count for a third.
    let third = input_bytes / 3;
    warm(subject, observer)?;
    progress.advance(third);
    let catalog = Catalog::of(subject)?;
    let mut data =
        json!({ "overview": overview::overview(subject)?, "left_out": [], "answers": [] });
    let mut room = Room::of(MOST_BYTES.saturating_sub(html::with_data(&data).len() + FOOTER_BYTES));

    for model in 0..overview::leading_models(&catalog.summary).len() {
        room.ask(subject, "periods", json!({ "model": model }))?;
    }
    let mut left_out = add_tables(subject, &mut room)?;
    for rank in catalog.leading_ranks() {
        room.ask(subject, "series", json!({ "rank": rank }))?;
    }
    add_lanes(subject, &mut room)?;
    progress.advance(third);
    add_wishes(subject, &catalog, &mut room)?;
    progress.advance(input_bytes - 2 * third);

    left_out.extend(describe_missing(&catalog.summary, &room));
    data["left_out"] = left_out.into();
    data["answers"] = json!(room.answers);
    Ok(html::with_data(&data))
}

/// An answer's kind, its parameters, and its JSON as base64 of zlib's format.
#[derive(Clone, Serialize)]
struct Packed(&'static str, Value, String);

impl Packed {
    fn of(kind: &'static str, parameters: Value, answer: &Value) -> Self {
        let mut encoder = ZlibEncoder::new(Vec::new(), COMPRESSION);
        let bytes =
            encoder.write_all(answer.to_string().as_bytes()).and_then(|()| encoder.finish());
        Self(kind, parameters, BASE64_STANDARD.encode(bytes.expect("memory takes every write")))
    }

    /// In the file, with the comma after it.
    fn bytes(&self) -> usize {
        self.0.len() + html::embedded(&self.1).len() + self.2.len() + r#"["",,""],"#.len()
    }
}

/// The answers so far, and the bytes that are left for more.
struct Room {
    answers: Vec<Packed>,
    /// Each answer's kind and parameters.
    questions: BTreeSet<(&'static str, String)>,
    free_bytes: usize,
}

impl Room {
    fn of(free_bytes: usize) -> Self {
        Self { answers: Vec::new(), questions: BTreeSet::new(), free_bytes }
    }

    fn has(&self, kind: &'static str, parameters: &Value) -> bool {
        self.questions.contains(&(kind, parameters.to_string()))
    }

    /// Takes all of some answers or none, and says which.
    fn add(&mut self, mut answers: Vec<Packed>) -> bool {
        answers.retain(|it| !self.has(it.0, &it.1));
        let bytes = answers.iter().map(Packed::bytes).sum();
        let Some(free_bytes) = self.free_bytes.checked_sub(bytes) else { return false };
        self.free_bytes = free_bytes;
        for it in answers {
            if self.questions.insert((it.0, it.1.to_string())) {
                self.answers.push(it);
            }
        }
        true
    }

    fn ask(
        &mut self,
        subject: &Subject,
        kind: &'static str,
        parameters: Value,
    ) -> Result<bool, Failure> {
        let answer = answer(subject, kind, parameters.clone())?;
        Ok(self.add(vec![Packed::of(kind, parameters, &answer)]))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.answers.iter().filter(move |it| it.0 == kind).map(|it| &it.1)
    }
}

/// Adds every table's first page, and later ones in turn. Returns the words for the missing rows.
fn add_tables(subject: &Subject, room: &mut Room) -> Result<Vec<String>, Failure> {
    // Each table with its name, its rows in the file, and all its rows once that is known.
    let mut tables = Table::ALL.map(|(table, name)| (table, name, 0, None));
    let mut floor_bytes = None;
    loop {
        let free_before = room.free_bytes;
        for (table, _, from, total) in &mut tables {
            if *total == Some(*from) || floor_bytes.is_some_and(|it| room.free_bytes < it) {
                continue;
            }
            let wanted = PageWanted { table: *table, from: *from };
            let page = rows::page(subject, wanted)?;
            *total = Some(page.total);
            if room.add(vec![Packed::of("rows", json!(wanted), &fit(&page))]) {
                *from += page.rows.len();
            }
        }
        floor_bytes.get_or_insert(room.free_bytes.saturating_sub(LATER_PAGES_BYTES));
        if room.free_bytes == free_before {
            break;
        }
    }
    let words = |(_, name, kept, total): (_, &str, usize, Option<usize>)| {
        some_of(total? as u64, kept as u64, name)
    };
    Ok(tables.into_iter().filter_map(words).collect())
}

/// Adds the timeline's steps until it has had its share.
fn add_lanes(subject: &Subject, room: &mut Room) -> Result<(), Failure> {
    let floor_bytes = room.free_bytes.saturating_sub(LANES_BYTES);
    for questions in lanes::for_a_file(subject)? {
        let pack = |(kind, parameters): (_, Value)| {
            Ok(Packed::of(kind, parameters.clone(), &answer(subject, kind, parameters)?))
        };
        let answers = questions.into_iter().map(pack).collect::<Result<_, Failure>>()?;
        if !room.add(answers) || room.free_bytes < floor_bytes {
            break;
        }
    }
    Ok(())
}

/// Grants wishes until one has no room.
fn add_wishes(subject: &Subject, catalog: &Catalog, room: &mut Room) -> Result<(), Failure> {
    let wishes = wishes(subject, catalog)?;
    let launch_records = records_of_a_launch(&catalog.summary);
    let mut rest = &wishes[..];
    while !rest.is_empty() {
        // A record takes five bytes or more, so drawing more than this would be in vain.
        let most_records = BATCH_RECORDS.min(room.free_bytes / 5);
        let mut records = 0;
        let takes = |wish: &&Wish<'_>| {
            let is_taken = records <= most_records;
            records += match wish {
                Wish::Superkernel { row, .. } => 3 * (records_in(row) + RECORDS_FOR_AN_ANSWER),
                Wish::Launch(_) => launch_records + RECORDS_FOR_AN_ANSWER,
            };
            is_taken
        };
        let batch = rest.split_off(..rest.iter().take_while(takes).count()).unwrap_or_default();
        for answers in grant(subject, catalog, batch)? {
            if !room.add(answers) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// About how many of a launch's records are drawn.
fn records_in(row: &SuperkernelRow) -> usize {
    let blocks = usize::from(row.stats.cube_blocks) + usize::from(row.stats.vector_blocks);
    blocks * (1 + row.stats.nodes.len().min(MOST_NODES)) / 2
}

fn records_of_a_launch(summary: &Summary) -> usize {
    summary.superkernels.iter().map(records_in).max().unwrap_or(0)
}

/// What one rank is asked for.
#[derive(Default)]
struct RankWishes<'a> {
    superkernels: Vec<(&'a SuperkernelRow, bool)>,
    launches: Vec<LaunchId>,
}

/// What it gives: for each superkernel's address its chart with its launches, and other launches.
type RankAnswers = (BTreeMap<String, Vec<Packed>>, BTreeMap<LaunchId, Packed>);

/// The answers for each wish. Every rank's records are read once for all.
fn grant(
    subject: &Subject,
    catalog: &Catalog,
    wishes: &[Wish<'_>],
) -> Result<Vec<Vec<Packed>>, Failure> {
    let has_cores = catalog.summary.level == Level::Superkernel;
    let mut by_rank = BTreeMap::<Rank, RankWishes<'_>>::new();
    for wish in wishes {
        match *wish {
            Wish::Superkernel { row, rank, with_slowest } if has_cores => {
                by_rank.entry(rank).or_default().superkernels.push((row, with_slowest));
            }
            Wish::Superkernel { .. } => {}
            Wish::Launch(id) => by_rank.entry(id.rank()).or_default().launches.push(id),
        }
    }
    let of_rank = |(rank, wishes)| Ok((rank, grant_on(subject, rank, wishes)?));
    let given: BTreeMap<_, _> =
        by_rank.into_par_iter().map(of_rank).collect::<Result<_, Failure>>()?;

    let answers = |wish: &Wish<'_>| match *wish {
        Wish::Superkernel { row, rank, .. } => {
            let sk = address(row);
            let chart = given.get(&rank).and_then(|it| it.0.get(&sk)).cloned().unwrap_or_default();
            let own = Packed::of(
                "superkernel",
                json!({ "sk": sk }),
                &fit(inside::describe(catalog, row)),
            );
            [vec![own], chart].concat()
        }
        Wish::Launch(id) => Vec::from_iter(given[&id.rank()].1.get(&id).cloned()),
    };
    Ok(wishes.par_iter().map(answers).collect())
}

fn grant_on(subject: &Subject, rank: Rank, wishes: RankWishes<'_>) -> Result<RankAnswers, Failure> {
    let RankWishes { superkernels, mut launches } = wishes;
    let mut shown = BTreeMap::<String, Vec<LaunchId>>::new();
    for &(row, with_slowest) in &superkernels {
        let sk = address(row);
        let Some(ids) = Survey::of(subject, rank)?.picks.get(&sk).map(|it| it.shown(with_slowest))
        else {
            continue;
        };
        launches.extend(&ids);
        shown.insert(sk, ids);
    }
    let rows = Vec::from_iter(superkernels.iter().map(|&(row, _)| row));
    let (charts, drawn) = inside::draw(subject, rank, &rows, &launches)?;

    let pack_launch = |(id, launch)| (id, Packed::of("launch", json!({ "id": id }), &fit(launch)));
    let drawn: BTreeMap<LaunchId, Packed> = drawn.into_par_iter().map(pack_launch).collect();
    let pack_chart = |chart: inside::Chart| {
        let own = Packed::of("chart", json!({ "sk": chart.sk, "rank": rank }), &fit(&chart));
        let launches = shown.get(&chart.sk).into_iter().flatten().filter_map(|id| drawn.get(id));
        let answers = [own].into_iter().chain(launches.cloned()).collect();
        (chart.sk, answers)
    };
    Ok((charts.into_par_iter().map(pack_chart).collect(), drawn))
}

fn describe_missing(summary: &Summary, room: &Room) -> impl Iterator<Item = String> {
    let level = summary.level.label();
    let rows = summary.superkernels.len() as u64;
    let launches = summary.launches + summary.partial_launches;
    let steps = summary.models.iter().map(|it| it.steps).sum();
    let kept = |kind| room.of_kind(kind).count() as u64;
    let insides = some_of(rows, kept("superkernel"), &format!("{level}s"));
    let series = some_of(summary.ranks.len() as u64, kept("series"), "ranks");
    [
        some_of(steps, kept("lanes-step"), "steps").map(|it| format!("the timeline of {it}")),
        some_of(launches, kept("launch"), "launches"),
        insides.map(|it| format!("the inside of {it}")),
        series.map(|it| format!("the launch times over the run of {it}")),
    ]
    .into_iter()
    .flatten()
}

/// As in `76 of 1,100 families`, for those that are not kept.
fn some_of(all: u64, kept: u64, name: &str) -> Option<String> {
    (kept < all).then(|| format!("{} of {} {name}", count(all - kept), count(all)))
}
