//! Makes a price table of saved AWS Price List files, which are read as streams.
//!
//! The `AmazonEC2` offer has on-demand and reserved prices, and `AWSComputeSavingsPlan` has the
//! rates of both Savings Plans. They are joined by SKU. Neither has spot prices.

mod csv;
mod json;
mod product;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use self::product::Attributes;
use super::{CloudError, InstanceType, Offer, Plan, PriceTable, Provenance, Result, Term};

/// The hours over which AWS spreads a year's upfront payment.
const YEAR_HOURS: f64 = 8760.0;

type Parsed<T = ()> = std::result::Result<T, String>;

/// Gathers the prices of Linux instances with shared tenancy.
#[derive(Debug, Default)]
pub struct PriceList {
    /// By SKU, each with its region.
    products: BTreeMap<String, (String, InstanceType)>,
    /// By the SKU that they apply to, which may come in a later file.
    plan_rates: BTreeMap<String, BTreeMap<Offer, f64>>,
    /// What the file being read says of itself, and how many prices it has given.
    published: Option<String>,
    found: u64,
    provenance: Provenance,
}

/// One price of one product, in the words of the list.
struct Charge<'a> {
    sku: &'a str,
    /// For a reservation: its class, length and payment.
    reserved: Option<[Option<&'a str>; 3]>,
    unit: &'a str,
    price: &'a str,
}

impl PriceList {
    /// Adds one file: an offer as JSON or CSV, or the output of `aws pricing get-products`.
    pub fn read(&mut self, name: &str, text: impl Read) -> Result<()> {
        let mut text = BufReader::with_capacity(1 << 16, text);
        let head = text.fill_buf().map_err(|error| CloudError::in_file(name, error))?;
        let mut file = Self::default();
        let read = match head.trim_ascii_start().first() {
            Some(b'{') => json::read(&mut file, text),
            _ => csv::read(&mut file, text),
        };
        read.map_err(|why| CloudError::in_file(name, why))?;
        if file.found == 0 {
            let why = "it has no price in dollars for a Linux instance; expected the AWS Price \
                       List's AmazonEC2 or AWSComputeSavingsPlan offer, as JSON or CSV";
            return Err(CloudError::in_file(name, why));
        }
        // A product that is in two files takes the later one's prices, and not their sum.
        self.products.append(&mut file.products);
        for (sku, rates) in file.plan_rates {
            self.plan_rates.entry(sku).or_default().extend(rates);
        }
        let day = file.published.map(|instant| instant.chars().take(10).collect::<String>());
        self.provenance.date = self.provenance.date.take().into_iter().chain(day).min();
        let short = name.rsplit('/').next().unwrap_or(name);
        self.provenance.sources.push(format!("the AWS Price List in {short}"));
        self.provenance.name = name.to_owned();
        Ok(())
    }

    /// The table of all that was read. It is dated by its oldest file.
    pub fn finish(mut self) -> Result<PriceTable> {
        let built_in = PriceTable::built_in();
        let known = built_in.regions().flat_map(|(_, types)| types).map(|it| (&it.name, it));
        let known: BTreeMap<_, _> = known.collect();
        let mut regions = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (sku, (region, mut kind)) in self.products {
            if kind.on_demand == 0.0 {
                continue;
            }
            if let Some(known) = known.get(&kind.name).filter(|known| known.vcpus == kind.vcpus) {
                (kind.cores, kind.gpu_model) = (known.cores, known.gpu_model.clone());
                kind.clock_ghz = kind.clock_ghz.or(known.clock_ghz);
            }
            kind.rates.extend(self.plan_rates.remove(&sku).unwrap_or_default());
            kind.rates.retain(|_, rate| *rate > 0.0);
            kind.rates.values_mut().for_each(|rate| *rate = (*rate * 1e8).round() / 1e8);
            regions.entry(region).or_default().insert(kind.name.clone(), kind);
        }
        if regions.is_empty() {
            let why = "no file has on-demand prices; add the AmazonEC2 offer of the same region";
            return Err(CloudError::in_file(&self.provenance.name, why));
        }
        let regions =
            regions.into_iter().map(|(name, types)| (name, types.into_values().collect()));
        PriceTable::new(self.provenance, regions.collect())
    }

    fn add_product(&mut self, sku: &str, attributes: &Attributes) -> Parsed {
        if !self.products.contains_key(sku)
            && let Some(product) = attributes.resolve()?
        {
            self.products.insert(sku.to_owned(), product);
        }
        Ok(())
    }

    fn add_charge(&mut self, charge: &Charge) -> Parsed {
        let Some((_, kind)) = self.products.get_mut(charge.sku) else { return Ok(()) };
        let price = dollars(charge.price)?;
        self.found += 1;
        let Some([class, length, payment]) = charge.reserved else {
            kind.on_demand = price;
            return Ok(());
        };
        let plan = if class == Some("convertible") { Plan::Convertible } else { Plan::Reserved };
        // Terms that are no longer sold, such as Heavy Utilization, are passed over.
        if let Some(term) = length.zip(payment).and_then(|(a, b)| Term::from_words(a, b)) {
            let upfront = charge.unit == "Quantity";
            let hours = if upfront { f64::from(term.years) * YEAR_HOURS } else { 1.0 };
            *kind.rates.entry(Offer { plan, term }).or_default() += price / hours;
        }
        Ok(())
    }

    fn add_plan_rate(&mut self, offer: Offer, rate: &PlanRate) -> Parsed {
        if rate.operation == "RunInstances" && rate.usage_type.contains("BoxUsage") {
            let rates = self.plan_rates.entry(rate.sku.to_owned()).or_default();
            rates.insert(offer, dollars(rate.price)?);
            self.found += 1;
        }
        Ok(())
    }
}

/// A Savings Plan's rate for one product.
struct PlanRate<'a> {
    sku: &'a str,
    operation: &'a str,
    usage_type: &'a str,
    price: &'a str,
}

fn savings_plan(family: &str, length: &str, payment: &str) -> Option<Offer> {
    let plan = match family {
        "EC2InstanceSavingsPlans" => Plan::Ec2,
        "ComputeSavingsPlans" => Plan::Compute,
        _ => return None,
    };
    Some(Offer { plan, term: Term::from_words(length, payment)? })
}

fn dollars(text: &str) -> Parsed<f64> {
    let price = text.parse().ok().filter(|price| (0.0..1e12).contains(price));
    price.ok_or_else(|| format!("cannot read the price {text:?}"))
}
