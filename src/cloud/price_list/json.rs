//! The AWS Price List as JSON: one object of gigabytes, of which one entry is held at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::product::Attributes;
use super::{Charge, Parsed, PlanRate, PriceList, savings_plan};
use crate::cloud::Offer;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Product {
    sku: Option<String>,
    #[serde(default)]
    product_family: String,
    #[serde(default)]
    attributes: Attributes,
}

/// The ways in which one product is sold, by their codes.
type Terms = BTreeMap<String, Term>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
    #[serde(default)]
    term_attributes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    #[serde(default)]
    unit: String,
    price_per_unit: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct PlanTerm {
    sku: String,
    rates: Vec<Rate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rate {
    discounted_sku: String,
    #[serde(default)]
    discounted_operation: String,
    discounted_usage_type: String,
    discounted_rate: Money,
}

#[derive(Deserialize)]
struct Money {
    price: String,
    currency: String,
}

/// What `aws pricing get-products` gives for one product.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    product: Product,
    terms: BTreeMap<String, Terms>,
    publication_date: Option<String>,
}

/// The object or array that is being walked.
#[derive(Clone, Copy)]
enum Level {
    File,
    Products,
    Kinds,
    Terms { reserved: bool },
    Plans,
    Answers,
}

struct Walk<'a> {
    level: Level,
    list: &'a mut PriceList,
    /// The Savings Plans among the products, by SKU.
    plans: &'a mut BTreeMap<String, Offer>,
}

pub(super) fn read(list: &mut PriceList, text: impl Read) -> Parsed {
    let mut parser = serde_json::Deserializer::from_reader(text);
    let walk = Walk { level: Level::File, list, plans: &mut BTreeMap::new() };
    walk.deserialize(&mut parser).and_then(|()| parser.end()).map_err(|error| error.to_string())
}

impl Walk<'_> {
    fn at(&mut self, level: Level) -> Walk<'_> {
        Walk { level, list: self.list, plans: self.plans }
    }

    fn product(&mut self, sku: &str, product: &Product) -> Parsed {
        let Attributes { purchase_term, purchase_option, .. } = &product.attributes;
        let term = purchase_term.as_ref().zip(purchase_option.as_ref());
        let offer = term.and_then(|(a, b)| savings_plan(&product.product_family, a, b));
        self.plans.extend(offer.map(|offer| (sku.to_owned(), offer)));
        self.list.add_product(sku, &product.attributes)
    }

    fn terms(&mut self, sku: &str, terms: &Terms, reserved: bool) -> Parsed {
        for term in terms.values() {
            let words = ["OfferingClass", "LeaseContractLength", "PurchaseOption"];
            let words = words.map(|key| term.term_attributes.get(key).map(String::as_str));
            for Dimension { unit, price_per_unit } in term.price_dimensions.values() {
                if let Some(price) = price_per_unit.get("USD") {
                    let reserved = reserved.then_some(words);
                    self.list.add_charge(&Charge { sku, reserved, unit, price })?;
                }
            }
        }
        Ok(())
    }

    fn plan(&mut self, term: &PlanTerm) -> Parsed {
        let Some(&offer) = self.plans.get(&term.sku) else { return Ok(()) };
        term.rates.iter().filter(|it| it.discounted_rate.currency == "USD").try_for_each(|rate| {
            let rate = PlanRate {
                sku: &rate.discounted_sku,
                operation: &rate.discounted_operation,
                usage_type: &rate.discounted_usage_type,
                price: &rate.discounted_rate.price,
            };
            self.list.add_plan_rate(offer, &rate)
        })
    }

    /// Each answer is JSON inside a string.
    fn answer(&mut self, text: &str) -> Parsed {
        let answer: Answer = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let sku = answer.product.sku.as_deref().unwrap_or_default();
        self.list.products.remove(sku);
        self.product(sku, &answer.product)?;
        self.list.published = answer.publication_date;
        answer.terms.iter().try_for_each(|(kind, terms)| self.terms(sku, terms, kind == "Reserved"))
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or array of the AWS Price List")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let inner = match (self.level, key.as_str()) {
                (Level::File, "products") => Level::Products,
                (Level::File, "terms") => Level::Kinds,
                (Level::File, "PriceList") => Level::Answers,
                (Level::Kinds, "OnDemand" | "Reserved") => {
                    Level::Terms { reserved: key == "Reserved" }
                }
                (Level::Kinds, "savingsPlan") => Level::Plans,
                (Level::File, "publicationDate") => {
                    self.list.published = map.next_value()?;
                    continue;
                }
                (Level::Products, sku) => {
                    self.product(sku, &map.next_value()?).map_err(Error::custom)?;
                    continue;
                }
                (Level::Terms { reserved }, sku) if self.list.products.contains_key(sku) => {
                    self.terms(sku, &map.next_value()?, reserved).map_err(Error::custom)?;
                    continue;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            map.next_value_seed(self.at(inner))?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        loop {
            let added = match self.level {
                Level::Products => (items.next_element::<Product>()?)
                    .map(|it| self.product(it.sku.as_deref().unwrap_or_default(), &it)),
                Level::Plans => items.next_element()?.map(|term| self.plan(&term)),
                Level::Answers => items.next_element::<String>()?.map(|text| self.answer(&text)),
                _ => items.next_element::<IgnoredAny>()?.map(|_| Ok(())),
            };
            let Some(added) = added else { return Ok(()) };
            added.map_err(Error::custom)?;
        }
    }
}
