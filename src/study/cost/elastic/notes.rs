//! What an elastic cluster's bill assumes, in words.

use super::Elastic;
use crate::cloud::Config;
use crate::job::duration::to_seconds;
use crate::job::words::{count, duration};
use crate::sim::Fleet;

impl Elastic {
    pub(in crate::study::cost) fn assumptions(&self, config: &Config) -> Vec<String> {
        let (model, length) = (&config.cluster, |time| duration(to_seconds(time)));
        let mut rules = vec![format!(
            "an instance boots for {}, and is terminated after {} without a job",
            length(model.boot),
            length(model.idle)
        )];
        rules.push(
            match (model.share_instances, self.no_packing) {
                (false, _) => "it runs one job (--share-instances lets it run more)",
                (true, true) => "an idle one is reused",
                (true, false) => {
                    "an idle one is reused, and a busy one joined where that is cheaper"
                }
            }
            .to_owned(),
        );
        if let period @ 1.. = self.period.unwrap_or(Fleet::new(config).period) {
            rules.push(format!("launches happen every {}", length(period)));
        }
        rules.extend(
            self.max_instances.map(|most| format!("the cap on those alive at once is {most}")),
        );
        let mut notes =
            vec![format!("jobs arrive when they became eligible; {}", rules.join("; "))];

        let owned: u64 = self.owned.iter().map(|kind| u64::from(kind.count)).sum();
        let reserved: u64 = model.reserved.values().copied().map(u64::from).sum();
        if owned + reserved > 0 {
            notes.push(format!(
                "{} and {} are paid for throughout, \
                 and a job waits up to {} for them before it launches instances",
                count(owned, "owned server"),
                count(reserved, "reserved instance"),
                length(self.burst_after)
            ));
        }
        if self.owned.iter().any(|kind| kind.count > 0 && kind.price == 0.0) {
            notes.push("owned servers that have no price cost nothing".to_owned());
        }
        let mut omitted = Vec::new();
        match self.interruptions_per_hour {
            0.0 => omitted.push("spot interruptions"),
            rate => notes.push(format!(
                "a busy spot instance is interrupted {rate} times an hour, with seed {}; its jobs \
                 begin again, and after the third time on demand",
                self.seed
            )),
        }
        match self.extra_price {
            0.0 => omitted.push("storage"),
            price => notes.push(format!("each instance-hour costs ${price} extra")),
        }
        omitted.push("data transfer, licences and tax");
        notes.push(format!("the bill leaves out {}", omitted.join(", ")));
        notes
    }
}
