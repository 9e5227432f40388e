//! What a bill should be read with, in words.

use std::collections::BTreeSet;

use super::{CostModel, CostReport};
use crate::cloud::{ARM, HOUR, MemoryBasis, Term};
use crate::job::duration::to_seconds;
use crate::job::instant::civil;
use crate::job::words::{dollars, number};

/// A period shorter than this is too little to stand for a year.
const SHORT_HOURS: f64 = 28.0 * 24.0;
/// A bill that is nearly all in less than this share of its period has thin ends.
const THIN_SHARE: f64 = 0.6;

impl CostReport {
    /// What the bill assumes, and what it leaves out.
    pub fn assumptions(&self) -> Vec<String> {
        let (config, counts) = (&self.config, &self.jobs);
        let mut notes = vec![format!("prices are for {}, from {}", self.region, self.prices)];
        let slot = match config.threads_per_core {
            1 => "a physical core (--threads-per-core 2 makes it a thread)",
            _ => "a hardware thread, or vCPU",
        };
        let (memory, other) = match config.memory {
            MemoryBasis::Requested => {
                ("as requested (cost --memory used takes the peak use)", "use")
            }
            MemoryBasis::Used => ("as used at its peak, with nothing to spare", "request"),
        };
        let speed = match config.speed {
            1.0 => "as long as in the log (cost --speed changes that)".to_owned(),
            speed => format!("the log's time divided by {speed}"),
        };
        notes.push(format!("a job's slot is {slot}, its memory is {memory}, and it takes {speed}"));

        let mut rules = vec![match &config.prefixes {
            Some(prefixes) if prefixes.iter().any(String::is_empty) => "any type".to_owned(),
            Some(prefixes) => format!("types that begin with {}", prefixes.join(", ")),
            None => "types that are not burstable".to_owned(),
        }];
        rules.extend(config.arch.iter().map(|arch| format!("{arch} only")));
        rules.push(match to_seconds(config.spot_limit) / 60.0 {
            0.0 => "no spot".to_owned(),
            minutes => format!("spot for jobs under {minutes} minutes"),
        });
        rules.push(match to_seconds(config.minimum_charge) {
            0.0 => "no minimum charge".to_owned(),
            seconds => format!("a minimum charge of {seconds} seconds"),
        });
        notes.push(format!("each job gets the cheapest instances that fit: {}", rules.join("; ")));
        if let CostModel::Elastic(cluster) = &self.model {
            notes.extend(cluster.assumptions(config));
        } else {
            notes.push(
                "the bill leaves out boot and idle time, spot interruptions, storage, data \
                 transfer, licences and tax"
                    .to_owned(),
            );
        }

        for (amount, what) in [
            (counts.never_started, "never started, and cost nothing"),
            (counts.live, "had not ended, and are left out"),
            (counts.outside, "lie outside the period, and are left out"),
            (counts.filtered, "did not pass the filters, and are left out"),
            (counts.carried, "started before the period, and are billed for their time in it"),
            (counts.without_cores, "had no count of cores, and got one"),
            (counts.without_memory, "had no figure for memory, and were sized by cores alone"),
            (counts.other_memory, &format!("lacked that memory, and were sized by their {other}")),
            (counts.with_gpus, "got GPU types, by the count of GPUs and whatever the model"),
            (counts.split, "had no count of nodes, and were spread over several instances"),
        ] {
            if amount > 0 {
                notes.push(format!("{} of the jobs {what}", number(amount as f64)));
            }
        }
        if let Some(hours) = self.period_hours() {
            let caution = if hours < SHORT_HOURS { ", which is little to go by" } else { "" };
            let period = match hours {
                ..48.0 => format!("{hours:.2} hours"),
                _ => format!("{:.1} days", hours / 24.0),
            };
            notes.push(format!("the yearly figure is scaled from {period}{caution}"));
        }
        notes.extend(self.plan_notes());
        notes
    }

    fn plan_notes(&self) -> Vec<String> {
        let Some(savings) = &self.savings else { return Vec::new() };
        let term = |term: Term| format!("{}-year {}", term.years, term.payment.name());
        let plans = savings.commitments.ec2.iter();
        let mut plans: Vec<_> = plans.map(|(name, amount)| format!("{name}={amount}")).collect();
        plans.push(format!("compute={}", savings.commitments.compute));
        let mut notes = vec![format!(
            "commitments, in dollars an hour: {}. They are paid in each of {} hours, at the {} EC2 \
             Instance rates and the {} Compute rates, and bind for the whole term",
            plans.join(","),
            number(self.usage.hour_count() as f64),
            term(self.config.ec2_term),
            term(self.config.compute_term),
        )];
        for (families, what) in [
            (&savings.stand_ins, "Reserved Instance rates stand in for Savings Plan rates"),
            (&savings.without_ec2_rate, "no EC2 Instance plan applies where there is no rate"),
            (&savings.without_compute_rate, "no Compute plan applies where there is no rate"),
        ] {
            if !families.is_empty() {
                notes.push(format!("{what}: {}", list(families)));
            }
        }
        notes
    }

    /// What may make the bill wrong.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(ratio) = self.memory.suspect_ratio() {
            let (more, less) =
                if ratio > 1.0 { ("requested", "used") } else { ("used", "requested") };
            warnings.push(format!(
                "{more} memory is {:.0} times {less} memory. That usually means that one was read \
                 in a wrong unit (see --lsf-memory-unit and --map), and instances are sized by it",
                ratio.max(1.0 / ratio),
            ));
        }
        let on_arm: Vec<_> = self.by_type().filter(|used| used.instance_type.arch == ARM).collect();
        if self.config.arch.is_none() && !on_arm.is_empty() {
            warnings.push(format!(
                "jobs were put on Arm instances ({}) for {} of the bill. Programs built for x86 \
                 do not run there; --arch x86_64 keeps off them",
                list(&on_arm.iter().map(|used| used.instance_type.family()).collect()),
                dollars(on_arm.iter().map(|used| used.cost).sum()),
            ));
        }
        if !self.unmatched_prefixes.is_empty() {
            warnings.push(format!(
                "in {}, {} has no type that may be used and begins with {}",
                self.region,
                self.prices.name,
                list(&self.unmatched_prefixes)
            ));
        }
        warnings.extend(self.thin_ends());
        let capped = match &self.model {
            CostModel::Elastic(it) if it.max_instances.is_some() => " or are wider than the cap",
            _ => "",
        };
        match self.jobs.unplaced {
            0 if self.jobs.priced + self.jobs.carried == 0 => {
                warnings.push("there is no finished job to price".to_owned());
            }
            0 => {}
            unplaced => warnings.push(format!(
                "{} of the jobs fit no instance type{capped}, and their {} core-hours ({} of all) \
                 are missing from the bill",
                number(unplaced as f64),
                number(self.unplaced_core_hours),
                match self.unplaced_core_hours / (self.core_hours + self.unplaced_core_hours) {
                    share @ 0.001.. => format!("{:.1}%", 100.0 * share),
                    _ => "under 0.1%".to_owned(),
                },
            )),
        }
        warnings
    }

    /// A dump of one month can hold a job that was submitted long before, and so seem to cover that.
    fn thin_ends(&self) -> Option<String> {
        let (period, busy) = (self.period_hours()?, self.busy_hours()?);
        let hours = (busy.end - busy.start) as f64;
        let [from, to] = [busy.start, busy.end].map(|hour| civil(hour * HOUR));
        let [from, to] = [from?, to?].map(|time| time.strftime("%FT%H:%MZ").to_string());
        (period >= 48.0 && hours < THIN_SHARE * period).then(|| {
            format!(
                "95% of the use lies in {:.1} of the {:.1} days. If the log is incomplete outside \
                 them, the yearly figure and any commitments are too low; --from {from} --to {to} \
                 takes only those",
                hours / 24.0,
                period / 24.0
            )
        })
    }
}

fn list(names: &BTreeSet<impl AsRef<str>>) -> String {
    names.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ")
}
