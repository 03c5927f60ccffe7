//! Bandwidth against message size.

use anyhow::Result;
use plotters::prelude::*;

pub fn draw(points: &[(usize, [f64; 2])]) -> Result<String> {
    let top = points.iter().flat_map(|(_, rates)| *rates).fold(0.0, f64::max);
    let logs = || points.iter().map(|(size, _)| size.ilog2());
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, (720, 360)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&canvas)
            .margin(20)
            .x_label_area_size(36)
            .y_label_area_size(48)
            .build_cartesian_2d(
                logs().min().unwrap_or(0)..logs().max().unwrap_or(1),
                0.0..top * 1.1,
            )?;
        let size = |log: &u32| match log {
            ..10 => format!("{} B", 1 << log),
            _ => format!("{} KiB", 1 << (log - 10)),
        };
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .x_label_formatter(&size)
            .x_desc("message size")
            .y_desc("Gb/s")
            .draw()?;
        for (column, label, colour) in
            [(0, "RDMA writes", BLUE), (1, "bare loop, 4 KiB packets", BLACK)]
        {
            let line = logs().zip(points.iter().map(|(_, rates)| rates[column]));
            let series = chart.draw_series(LineSeries::new(line, colour))?;
            series
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::LowerRight).draw()?;
        canvas.present()?;
    }
    Ok(svg)
}
