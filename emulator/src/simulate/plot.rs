//! Goodput and queue depth over time.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::Results;

const SIZE: (u32, u32) = (900, 600);
/// More would hide the plot.
const LEGEND_ENTRIES: usize = 8;

type Series = (String, Vec<(f64, f64)>);

pub fn draw(results: &Results) -> Result<String> {
    let over_time = |value: &dyn Fn(usize) -> f64| {
        let samples = results.samples.iter().enumerate();
        samples.map(|(position, it)| (it.time.as_secs_f64() * 1e3, value(position))).collect()
    };
    let rates = results.flows.iter().enumerate().map(|(number, flow)| {
        (
            format!("{number}: {} to {}", flow.from, flow.to),
            over_time(&|at| results.rate(at, number)),
        )
    });
    let queues = results.ports.iter().enumerate().map(|(port, name)| {
        (
            format!("to {name}"),
            over_time(&|at| results.samples[at].queued_bytes(port) as f64 / 1024.0),
        )
    });
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        canvas.fill(&WHITE)?;
        let (upper, lower) = canvas.split_vertically(SIZE.1 / 2);
        panel(&upper, "goodput (Gb/s)", rates.collect())?;
        panel(&lower, "switch queue (KiB)", queues.collect())?;
        canvas.present()?;
    }
    Ok(svg)
}

fn panel(area: &DrawingArea<SVGBackend, Shift>, quantity: &str, all: Vec<Series>) -> Result<()> {
    let points = all.iter().flat_map(|(_, points)| points);
    let (end, top) = points.fold((0.0, 1.0), |(end, top), &(x, y)| (x.max(end), y.max(top)));
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .x_label_area_size(36)
        .y_label_area_size(56)
        .build_cartesian_2d(0.0..end, 0.0..top * 1.05)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_desc("time (ms)")
        .y_desc(quantity)
        .draw()?;
    for (position, (label, points)) in all.into_iter().enumerate() {
        let colour = Palette99::pick(position).to_rgba();
        let series = chart.draw_series(LineSeries::new(points, colour))?;
        if position < LEGEND_ENTRIES {
            series
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
        }
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend.position(SeriesLabelPosition::UpperRight).background_style(WHITE.mix(0.8)).draw()?)
}
