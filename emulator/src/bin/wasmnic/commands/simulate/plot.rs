//! Goodput and queue depth over time.

use std::time::Duration;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

const SIZE: (u32, u32) = (900, 600);
/// More would hide the plot.
const LEGEND_ENTRIES: usize = 8;
const LINES: usize = 256;
/// At least one for each pixel. When a line has this many, they are merged in pairs.
const POINTS: usize = 2048;

/// Lines over time, in bounded memory.
pub struct Panel {
    labels: Vec<String>,
    shows_peaks: bool,
    samples_per_point: usize,
    points: Vec<Point>,
}

/// Consecutive samples of every line.
struct Point {
    time: Duration,
    samples: usize,
    values: Vec<f64>,
}

impl Panel {
    pub fn of_means(labels: impl Iterator<Item = String>) -> Self {
        let labels = labels.take(LINES).collect();
        Self { labels, shows_peaks: false, samples_per_point: 1, points: Vec::new() }
    }

    pub fn of_peaks(labels: impl Iterator<Item = String>) -> Self {
        Self { shows_peaks: true, ..Self::of_means(labels) }
    }

    pub fn add(&mut self, time: Duration, values: impl IntoIterator<Item = f64>) {
        if self.points.len() == POINTS {
            self.samples_per_point *= 2;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.push(point));
        }
        self.push(Point { time, samples: 1, values: values.into_iter().take(LINES).collect() });
    }

    fn push(&mut self, new: Point) {
        let Some(last) = self.points.last_mut().filter(|it| it.samples < self.samples_per_point)
        else {
            return self.points.push(new);
        };
        (last.time, last.samples) = (new.time, last.samples + new.samples);
        let weight = new.samples as f64 / last.samples as f64;
        for (old, new) in last.values.iter_mut().zip(new.values) {
            *old = if self.shows_peaks { old.max(new) } else { *old + (new - *old) * weight };
        }
    }

    fn line(&self, line: usize) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().map(move |point| (point.time.as_secs_f64() * 1e3, point.values[line]))
    }
}

pub fn draw(rates: &Panel, queues: &Panel) -> Result<String> {
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        canvas.fill(&WHITE)?;
        let (upper, lower) = canvas.split_vertically(SIZE.1 / 2);
        panel(&upper, "goodput (Gb/s)", rates)?;
        panel(&lower, "switch queue (KiB)", queues)?;
        canvas.present()?;
    }
    Ok(svg)
}

fn panel(area: &DrawingArea<SVGBackend, Shift>, quantity: &str, all: &Panel) -> Result<()> {
    let points = (0..all.labels.len()).flat_map(|line| all.line(line));
    let (end, top) = points.fold((0.0, 1.0), |(end, top), (x, y)| (x.max(end), y.max(top)));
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
    for (position, label) in all.labels.iter().enumerate() {
        let colour = Palette99::pick(position).to_rgba();
        let series = chart.draw_series(LineSeries::new(all.line(position), colour))?;
        if position < LEGEND_ENTRIES {
            series
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
        }
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend.position(SeriesLabelPosition::UpperRight).background_style(WHITE.mix(0.8)).draw()?)
}
