//! The time, requests and peak memory of a command.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    process::Command,
    time::Instant,
};

use wait4::Wait4;

use crate::{
    Result,
    cluster::{Cluster, Route, stdout_of},
};

/// The first argument that makes this program run [`stopwatch`].
pub(crate) const STOPWATCH: &str = "--stopwatch";

/// A command line, with the exit code that shows it to have done what the benchmark means to measure.
#[derive(Clone, Copy)]
pub(crate) struct Contender {
    pub(crate) label: &'static str,
    pub(crate) line: &'static str,
    /// Added to the line.
    pub(crate) flags: &'static str,
    pub(crate) code: i32,
}

impl Contender {
    pub(crate) const fn new(label: &'static str, line: &'static str) -> Self {
        Self { label, line, flags: "", code: 0 }
    }

    pub(crate) const fn exiting(self, code: i32) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn measure(self, cluster: &Cluster, route: Route) -> Result<Sample> {
        let (program, args) = cluster.words(self.line)?;
        let log = cluster.path("output.log");
        let mut command = cluster.command(&env::current_exe()?, route);
        command.arg(STOPWATCH).arg(&log).arg(program).args(args).args(self.flags.split_whitespace());
        let before = cluster.requests()?;
        let (code, seconds, bytes): (Option<i32>, f64, f64) = serde_json::from_str(&stdout_of(&mut command)?)?;
        if code != Some(self.code) {
            let output = fs::read_to_string(log)?;
            let lines: Vec<_> = output.lines().collect();
            let end = lines[lines.len().saturating_sub(40)..].join("\n");
            let code = code.map_or("a signal".into(), |code| code.to_string());
            return Err(format!("`{}` ended with {code} instead of {}:\n{end}", self.line, self.code).into());
        }
        eprintln!("{seconds:8.2} s  {} ({route})", self.label);
        Ok(Sample { seconds, requests: cluster.requests()? - before, megabytes: bytes / 1e6 })
    }
}

/// Runs in a small process of its own, since a child's peak memory starts at that of its parent.
pub(crate) fn stopwatch(log: &OsStr, program: &OsStr, args: &[OsString]) -> Result<()> {
    let log = File::create(log)?;
    let started = Instant::now();
    let used = Command::new(program).args(args).stdout(log.try_clone()?).stderr(log).spawn()?.wait4()?;
    println!("{}", serde_json::to_string(&(used.status.code(), started.elapsed().as_secs_f64(), used.rusage.maxrss))?);
    Ok(())
}

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) seconds: f64,
    pub(crate) requests: f64,
    pub(crate) megabytes: f64,
}

/// The runs of one contender. There is at least one.
pub(crate) struct Series {
    pub(crate) label: &'static str,
    pub(crate) samples: Vec<Sample>,
}

impl Series {
    pub(crate) fn median(&self) -> Sample {
        let of = |figure: fn(&Sample) -> f64| {
            let mut values: Vec<_> = self.samples.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Sample { seconds: of(|it| it.seconds), requests: of(|it| it.requests), megabytes: of(|it| it.megabytes) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Repeat {
    pub(crate) runs: usize,
    /// In seconds. What takes this long varies little, and would make up most of the benchmark's time.
    pub(crate) enough: f64,
}

impl Repeat {
    pub(crate) const ONCE: Self = Self { runs: 1, enough: f64::INFINITY };

    /// The contenders take turns, so that a busy spell of the machine hits them alike.
    pub(crate) fn race(
        self,
        contenders: &[Contender],
        measure: impl Fn(Contender) -> Result<Sample>,
    ) -> Result<Vec<Series>> {
        let mut all: Vec<_> = contenders.iter().map(|it| Series { label: it.label, samples: Vec::new() }).collect();
        for round in 0..self.runs {
            for (contender, series) in contenders.iter().zip(&mut all) {
                if round == 0 || series.samples.iter().map(|it| it.seconds).sum::<f64>() < self.enough {
                    series.samples.push(measure(*contender)?);
                }
            }
        }
        Ok(all)
    }

    /// For commands that each need what those before them did: all are run in each round, or none.
    pub(crate) fn cycle(self, steps: &[Contender], round: impl Fn() -> Result<Vec<Sample>>) -> Result<Vec<Series>> {
        let mut all: Vec<_> = steps.iter().map(|it| Series { label: it.label, samples: Vec::new() }).collect();
        let mut spent = 0.0;
        for _ in 0..self.runs {
            for (series, sample) in all.iter_mut().zip(round()?) {
                spent += sample.seconds;
                series.samples.push(sample);
            }
            if spent >= self.enough {
                break;
            }
        }
        Ok(all)
    }
}
