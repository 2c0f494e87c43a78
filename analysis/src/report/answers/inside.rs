//! A superkernel, its chart on one rank, and its launches.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{joined, rows, unknown};
use crate::error::Failure;
use crate::report::catalog::{Catalog, address, costliest_nodes};
use crate::report::delivery::{Drawn, Order};
use crate::report::heat::{Cell, Heat};
use crate::report::survey::Survey;
use crate::view::Subject;
use crate::{Error, ErrorKind, LaunchId, NodeId, NodeRow, Rank, SuperkernelRow};

const MOST_LISTED_NODES: usize = 256;
const MOST_HEAT_NODES: usize = 64;
const MOST_TENSORS: usize = 12;

#[derive(Deserialize)]
pub struct SuperkernelWanted {
    /// Its address.
    sk: String,
}

#[derive(Deserialize)]
pub struct ChartWanted {
    sk: String,
    rank: Rank,
}

#[derive(Deserialize)]
pub struct LaunchWanted {
    id: String,
}

/// A superkernel on one rank.
#[derive(Serialize)]
pub struct Chart {
    #[serde(skip)]
    pub sk: String,
    rank: Rank,
    typical: LaunchId,
    slowest: LaunchId,
    heat_launches: usize,
    heat: Vec<HeatRow>,
}

#[derive(Serialize)]
struct HeatRow {
    node: NodeId,
    operator: String,
    cells: Vec<Cell>,
}

pub fn superkernel(subject: &Subject, wanted: SuperkernelWanted) -> Result<Value, Failure> {
    let catalog = Catalog::of(subject)?;
    Ok(describe(&catalog, catalog.superkernel(&wanted.sk)?))
}

pub fn describe(catalog: &Catalog, row: &SuperkernelRow) -> Value {
    let node = |node: &NodeRow| {
        let [inputs, outputs] =
            [&node.inputs, &node.outputs].map(|it| &it[..it.len().min(MOST_TENSORS)]);
        joined(node, json!({ "inputs": inputs, "outputs": outputs, "waits_for": null }))
    };
    let more = json!({
        "full_name": row.name,
        "core": row.core,
        "first_rank": row.first_rank,
        "slowest_rank": row.slowest_rank,
        "nodes": Vec::from_iter(costliest_nodes(row, MOST_LISTED_NODES).into_iter().map(node)),
        "all_nodes": row.stats.nodes.len(),
    });
    joined(rows::superkernel(catalog, row), more)
}

pub fn chart(subject: &Subject, ChartWanted { sk, rank }: ChartWanted) -> Result<Chart, Failure> {
    let catalog = Catalog::of(subject)?;
    let (mut charts, _) = draw(subject, rank, &[catalog.superkernel(&sk)?], &[])?;
    let cause = || format!("this superkernel has no complete launch on rank {rank}");
    Ok(charts.pop().ok_or_else(|| Error::new(ErrorKind::Options, cause()))?)
}

pub fn launch(subject: &Subject, wanted: LaunchWanted) -> Result<Drawn, Failure> {
    let id: LaunchId = wanted.id.parse()?;
    let (_, mut launches) = draw(subject, id.rank(), &[], &[id])?;
    Ok(launches.pop().ok_or_else(|| unknown(format_args!("launch {id}")))?.1)
}

/// Some charts and launches of one rank.
type Drawings = (Vec<Chart>, Vec<(LaunchId, Drawn)>);

/// Makes them in one pass over the rank's records, but for those that the rank does not have.
pub fn draw(
    subject: &Subject,
    rank: Rank,
    superkernels: &[&SuperkernelRow],
    launches: &[LaunchId],
) -> Result<Drawings, Failure> {
    let mut order = Order::default();
    for &id in launches {
        order.draw(id);
    }
    let survey = (!superkernels.is_empty()).then(|| Survey::of(subject, rank)).transpose()?;
    let mut ordered = Vec::new();
    for row in superkernels {
        let sk = address(row);
        let Some(picks) = survey.as_ref().and_then(|it| it.picks.get(&sk)) else { continue };
        let nodes = costliest_nodes(row, MOST_HEAT_NODES);
        let number = order.heat(Heat::of_nodes(nodes.iter().map(|it| it.id)), picks.sample());
        ordered.push((sk, picks, nodes, number));
    }
    let delivery = order.deliver(&subject.input(rank)?.contents()?)?;

    let mut charts = Vec::new();
    for (sk, picks, nodes, number) in ordered {
        // It is missing if the file has changed meanwhile.
        let Some(heat) = delivery.heats.get(&number) else { continue };
        let row = |node: &NodeRow| HeatRow {
            node: node.id,
            operator: node.operator.clone(),
            cells: heat.cells(node.id),
        };
        charts.push(Chart {
            sk,
            rank,
            typical: picks.typical(),
            slowest: picks.slowest(),
            heat_launches: picks.sample().len(),
            heat: nodes.into_iter().map(row).filter(|row| !row.cells.is_empty()).collect(),
        });
    }
    let catalog = Catalog::of(subject)?;
    let mut drawn = Vec::from_iter(delivery.drawn);
    for (_, launch) in &mut drawn {
        // A filter may leave its superkernel out.
        launch.sk.take_if(|sk| catalog.get(sk).is_none());
    }
    Ok((charts, drawn))
}
