//! Locates one scan: `cargo run --release --example locate runs/demo-1`

use anyhow::{Context, Result};
use latentloc::Locator;

fn main() -> Result<()> {
    let run = std::env::args().nth(1).context("name a run folder")?;
    let locator = Locator::open(run)?;
    let scan = [("02:00:00:00:00:01", -52.0), ("02:00:00:00:00:07", -68.0)];
    let answer = locator.locate(&scan)?;
    println!("position {:?}, floor {:?}", answer.spot.xy, answer.spot.floor);
    println!("radius {:?}, status {}", answer.radius_90, answer.status);
    Ok(())
}
