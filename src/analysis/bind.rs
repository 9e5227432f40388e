//! Parses statements, and gives each `$name` in one its value.
//!
//! Values are put into the parsed tree as literals or quoted names. They never become SQL text, so
//! none can change what a statement does. DataFusion's own binding comes after planning, which is
//! too late for the names of columns and the arguments of table functions.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{
    self, CastKind, Expr, FunctionArg, FunctionArgExpr, GroupByExpr, Ident, OrderByKind, Select,
    SelectItem, TableFactor, Visit, VisitMut, Visitor, VisitorMut, WindowType,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::accounts::energy_share;
use super::dataset::Dataset;
use super::{AnalysisError, Result};
use crate::job::{Column, Micros};

/// The value of a `$name` parameter.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ParameterValue {
    Number(Option<f64>),
    /// A number that the scope's files may replace for each job.
    Rate(f64),
    Count(Option<u32>),
    Text(Option<String>),
    /// Any number of columns, where SQL takes a list: after `SELECT`, `GROUP BY`, `ORDER BY` and
    /// `PARTITION BY`, and as text in the arguments of a table function. Elsewhere, the only one
    /// of them, or null if there is none.
    Columns(Vec<String>),
}

/// The value of each `$name`, as an expression or as a list of columns.
#[derive(Clone, Default)]
pub(super) struct Bindings {
    scalars: BTreeMap<String, Expr>,
    lists: BTreeMap<String, Vec<String>>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Statement>> {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    // The parser reserves one column's name, for Hive's CLUSTER BY, which DataFusion does not run.
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && word.keyword == Keyword::CLUSTER
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    let mut statements = Vec::from(DFParserBuilder::new(tokens).build()?.parse_statements()?);
    statements.iter_mut().filter_map(body).try_for_each(|body| check_depth(body))?;
    Ok(statements)
}

/// Refuses a chain such as `a OR b OR ...` that is long enough to overflow the planner's stack.
pub(super) fn check_depth(tree: &impl Visit) -> Result<()> {
    const MAX_DEPTH: usize = 500;
    struct DepthCheck(usize);
    impl Visitor for DepthCheck {
        type Break = ();

        fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
            self.0 += 1;
            if self.0 > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }

        fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
            self.0 -= 1;
            ControlFlow::Continue(())
        }
    }
    match Visit::visit(tree, &mut DepthCheck(0)) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(AnalysisError::Sql(format!(
            "an expression chains more than {MAX_DEPTH} operators; IN (...) takes any number of values"
        ))),
    }
}

pub(super) fn parse_one(text: &str) -> Result<Statement> {
    let [statement] = parse(text)?.try_into().map_err(|found: Vec<_>| {
        AnalysisError::Sql(format!("expected one SQL statement, and found {}", found.len()))
    })?;
    Ok(statement)
}

/// The part of a statement that has expressions in it.
fn body(statement: &mut Statement) -> Option<&mut ast::Statement> {
    match statement {
        Statement::Statement(body) => Some(body),
        Statement::Explain(explain) => body(&mut explain.statement),
        _ => None,
    }
}

/// Whether `statement` calls the scalar function `name`.
pub(super) fn calls(statement: &mut Statement, name: &str) -> bool {
    has_expression(statement, |expr| {
        matches!(expr, Expr::Function(call)
            if call.name.to_string().trim_matches('"').eq_ignore_ascii_case(name))
    })
}

/// Whether `statement` has the parameter `$name`.
pub(super) fn has_parameter(statement: &mut Statement, name: &str) -> bool {
    has_expression(statement, |expr| {
        matches!(expr, Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), .. })
            if text.strip_prefix('$') == Some(name))
    })
}

fn has_expression(statement: &mut Statement, is_wanted: impl Fn(&Expr) -> bool) -> bool {
    let find = |expr: &Expr| {
        if is_wanted(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    body(statement).is_some_and(|body| ast::visit_expressions(&*body, find).is_break())
}

/// The parameter that is bound only for a statement that has it, since that may read the store.
pub(super) const COMPLETE_FROM: &str = "complete_from";

impl Bindings {
    /// The names that every statement has.
    pub(super) const BUILT_IN: [&str; 8] = [
        "cluster",
        "from",
        "to",
        "span_from",
        "span_to",
        "cut_time",
        "energy_share",
        COMPLETE_FROM,
    ];

    pub(super) fn of(dataset: &Dataset) -> Result<Self> {
        let (window, span) = (dataset.selection.window, dataset.span());
        let times: [Option<Micros>; 5] =
            [window.from, window.to, span.from, span.to, dataset.cut_time()];
        let mut bindings = Self::default();
        for (name, time) in Self::BUILT_IN[1..].iter().zip(times) {
            bindings.set_time(name, time, dataset)?;
        }
        bindings.set_sql("energy_share", &energy_share::expression(dataset))?;
        let cluster = dataset.per_cluster.then(|| Column::Cluster.name().to_owned());
        bindings.set("cluster", ParameterValue::Columns(cluster.into_iter().collect()));
        Ok(bindings)
    }

    pub(super) fn set_time(
        &mut self,
        name: &str,
        time: Option<Micros>,
        dataset: &Dataset,
    ) -> Result<()> {
        let time = time.map_or("NULL".to_owned(), |time| time.to_string());
        self.set_sql(name, &format!("arrow_cast({time}, '{}')", dataset.calendar.time_type()))
    }

    /// Gives `$name` the value of an expression, in which nothing may be a user's text.
    pub(super) fn set_sql(&mut self, name: &str, sql: &str) -> Result<()> {
        let parsed =
            Parser::new(&GenericDialect).try_with_sql(sql).and_then(|mut p| p.parse_expr());
        let parsed = parsed.map_err(|error| AnalysisError::Sql(error.to_string()))?;
        self.scalars.insert(format!("${name}"), parsed);
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, value: ParameterValue) {
        let typed = |value: Option<ast::Value>, data_type| Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(Expr::value(value.unwrap_or(ast::Value::Null))),
            data_type,
            array: false,
            format: None,
        };
        let text = |text: Option<String>| text.map(ast::Value::SingleQuotedString);
        self.lists.remove(&format!("${name}"));
        let scalar = match value {
            ParameterValue::Rate(rate) => {
                return self.set(name, ParameterValue::Number(Some(rate)));
            }
            ParameterValue::Number(number) => {
                typed(text(number.map(|n| n.to_string())), ast::DataType::DoublePrecision)
            }
            ParameterValue::Count(count) => {
                typed(text(count.map(|n| n.to_string())), ast::DataType::BigInt(None))
            }
            ParameterValue::Text(Some(text)) => Expr::value(ast::Value::SingleQuotedString(text)),
            ParameterValue::Text(None) => typed(None, ast::DataType::Text),
            ParameterValue::Columns(columns) => {
                self.lists.insert(format!("${name}"), columns.clone());
                match &columns[..] {
                    [] => typed(None, ast::DataType::Text),
                    [only] => column(only),
                    _ => return,
                }
            }
        };
        self.scalars.insert(format!("${name}"), scalar);
    }

    pub(super) fn bind(&self, mut statement: Statement) -> Result<Statement> {
        match body(&mut statement).map(|body| VisitMut::visit(body, &mut &*self)) {
            Some(ControlFlow::Break(error)) => Err(error),
            _ => Ok(statement),
        }
    }

    /// Replaces each item that is a list of columns with one item for each column.
    fn expand<T: Clone>(
        &self,
        items: &mut Vec<T>,
        expr_of: impl Fn(&mut T) -> Option<&mut Expr>,
        write: fn(&str) -> Expr,
    ) {
        for mut item in std::mem::take(items) {
            let columns = expr_of(&mut item).and_then(|expr| self.lists.get(placeholder(expr)?));
            let Some(columns) = columns else {
                items.push(item);
                continue;
            };
            for name in columns {
                expr_of(&mut item).into_iter().for_each(|expr| *expr = write(name));
                items.push(item.clone());
            }
        }
    }
}

fn column(name: &str) -> Expr {
    Expr::Identifier(Ident::with_quote('"', name))
}

fn placeholder(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) => Some(name),
        _ => None,
    }
}

impl VisitorMut for &Bindings {
    type Break = AnalysisError;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<AnalysisError> {
        if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|by| &mut by.kind)
        {
            self.expand(keys, |key| Some(&mut key.expr), column);
            if keys.is_empty() {
                query.order_by = None;
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<AnalysisError> {
        fn unnamed(item: &mut SelectItem) -> Option<&mut Expr> {
            if let SelectItem::UnnamedExpr(expr) = item { Some(expr) } else { None }
        }
        self.expand(&mut select.projection, unnamed, column);
        if let GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            self.expand(keys, |key| Some(key), column);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<AnalysisError> {
        fn unnamed(arg: &mut FunctionArg) -> Option<&mut Expr> {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg {
                Some(expr)
            } else {
                None
            }
        }
        if let TableFactor::Table { args: Some(call), .. } = table {
            let text = |name: &str| Expr::value(ast::Value::SingleQuotedString(name.to_owned()));
            self.expand(&mut call.args, unnamed, text);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<AnalysisError> {
        if let Expr::Function(ast::Function { over: Some(WindowType::WindowSpec(over)), .. }) = expr
        {
            self.expand(&mut over.partition_by, |key| Some(key), column);
            self.expand(&mut over.order_by, |key| Some(&mut key.expr), column);
        }
        let Some(name) = placeholder(expr) else { return ControlFlow::Continue(()) };
        let Some(value) = self.scalars.get(name) else {
            return ControlFlow::Break(AnalysisError::Sql(match self.lists.contains_key(name) {
                true => format!("{name} names several columns, where only one can stand"),
                false => format!("{name} is not a parameter of this query"),
            }));
        };
        *expr = value.clone();
        ControlFlow::Continue(())
    }
}
