//! Writing an ONNX graph as arithmetic.

use std::{cell::RefCell, ops};

use super::proto::{Attribute, Graph, Node, Tensor, Type, ValueInfo};
use crate::backend;

#[derive(Default)]
pub struct Builder {
    graph: RefCell<Graph>,
    names: RefCell<Vec<String>>,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub builder: &'a Builder,
    id: usize,
    kind: Type,
}

impl Builder {
    pub fn input(&self, name: &str, kind: Type, sides: &[Option<i64>]) -> Value<'_> {
        self.graph.borrow_mut().input.push(ValueInfo::new(name, kind, sides));
        self.value(kind, Some(name))
    }

    pub fn output(&self, name: &str, value: Value, sides: &[Option<i64>]) {
        self.node("Identity", &[value], &[self.value(value.kind, Some(name))], Vec::new());
        self.graph.borrow_mut().output.push(ValueInfo::new(name, value.kind, sides));
    }

    pub fn weights(&self, tensor: &tch::Tensor) -> Value<'_> {
        self.constant(
            Type::Float,
            &tensor.size(),
            backend::to_vec(tensor).into_iter().map(f64::from),
        )
    }

    /// A side of −1 is worked out from the number of values.
    pub fn constant(
        &self,
        kind: Type,
        sides: &[i64],
        values: impl IntoIterator<Item = f64>,
    ) -> Value<'_> {
        let mut raw_data = Vec::new();
        let mut count = 0;
        for value in values {
            match kind {
                Type::Float => raw_data.extend((value as f32).to_le_bytes()),
                Type::Int32 => raw_data.extend((value as i32).to_le_bytes()),
                Type::Int64 => raw_data.extend((value as i64).to_le_bytes()),
                _ => raw_data.extend(value.to_le_bytes()),
            }
            count += 1;
        }
        let dims = sides
            .iter()
            .map(|&side| if side < 0 { count / -sides.iter().product::<i64>() } else { side })
            .collect();
        self.initializer(kind, Tensor { dims, raw_data, ..Tensor::default() })
    }

    pub fn indices(&self, values: impl IntoIterator<Item = usize>) -> Value<'_> {
        self.constant(Type::Int64, &[-1], values.into_iter().map(|value| value as f64))
    }

    pub fn list(&self, values: &[i64]) -> Value<'_> {
        self.constant(Type::Int64, &[-1], values.iter().map(|&value| value as f64))
    }

    pub fn texts(&self, texts: Vec<String>) -> Value<'_> {
        self.initializer(
            Type::Text,
            Tensor { dims: vec![texts.len() as i64], string_data: texts, ..Tensor::default() },
        )
    }

    /// Applies `body` to each row of `rows`, which are `width` wide, and stacks its results. This
    /// bounds the memory of work that is large for each row.
    pub fn for_each_row<'a, const N: usize>(
        &'a self,
        rows: Value<'a>,
        width: i64,
        body: impl FnOnce(Value<'a>) -> [(Value<'a>, i64); N],
    ) -> [Value<'a>; N] {
        let outer = self.graph.take();
        let results = body(self.input("row", rows.kind, &[Some(width)]));
        for (index, &(result, size)) in results.iter().enumerate() {
            self.output(&format!("row_result_{index}"), result, &[Some(size)]);
        }
        let mut inner = Graph { name: "row".into(), ..self.graph.replace(outer) };
        self.graph.borrow_mut().initializer.append(&mut inner.initializer);
        let stacked = results.map(|(result, _)| self.value(result.kind, None));
        self.node(
            "Scan",
            &[rows],
            &stacked,
            vec![Attribute::graph("body", inner), Attribute::int("num_scan_inputs", 1)],
        );
        stacked
    }

    pub fn finish(&self, name: &str) -> Graph {
        Graph { name: name.into(), ..self.graph.take() }
    }

    fn initializer(&self, kind: Type, tensor: Tensor) -> Value<'_> {
        let value = self.value(kind, None);
        self.graph.borrow_mut().initializer.push(Tensor {
            name: value.name(),
            data_type: kind as i32,
            ..tensor
        });
        value
    }

    fn value(&self, kind: Type, name: Option<&str>) -> Value<'_> {
        let mut names = self.names.borrow_mut();
        let id = names.len();
        names.push(name.map_or_else(|| format!("v{id}"), String::from));
        Value { builder: self, id, kind }
    }

    fn node(&self, operator: &str, inputs: &[Value], outputs: &[Value], attribute: Vec<Attribute>) {
        let [input, output] =
            [inputs, outputs].map(|values| values.iter().map(Value::name).collect());
        self.graph.borrow_mut().node.push(Node {
            input,
            output,
            op_type: operator.into(),
            attribute,
        });
    }
}

impl<'a> Value<'a> {
    /// An operator whose first input is this value, and whose result has its type.
    pub fn with(self, operator: &str, others: &[Self], attributes: Vec<Attribute>) -> Self {
        let result = self.builder.value(self.kind, None);
        self.builder.node(operator, &[&[self], others].concat(), &[result], attributes);
        result
    }

    pub fn apply(self, operator: &str) -> Self {
        self.with(operator, &[], Vec::new())
    }

    pub fn and(self, operator: &str, other: Self) -> Self {
        self.with(operator, &[other], Vec::new())
    }

    /// A number of this value's type.
    pub fn number(self, number: f64) -> Self {
        self.builder.constant(self.kind, &[], [number])
    }

    pub fn cast(self, kind: Type) -> Self {
        Self { kind, ..self.with("Cast", &[], vec![Attribute::int("to", kind as i64)]) }
    }

    /// This value where `condition` holds, and `other` elsewhere.
    pub fn only_where(self, condition: Self, other: Self) -> Self {
        Self { kind: self.kind, ..condition.with("Where", &[self, other], Vec::new()) }
    }

    pub fn power(self, exponent: f64) -> Self {
        self.and("Pow", self.number(exponent))
    }

    pub fn at_least(self, least: f64) -> Self {
        self.and("Max", self.number(least))
    }

    pub fn reshape(self, sides: &[i64]) -> Self {
        self.and("Reshape", self.builder.list(sides))
    }

    /// Along the last axis, which stays with a size of 1.
    pub fn sum(self) -> Self {
        self.and("ReduceSum", self.builder.list(&[-1]))
    }

    /// Of the last axis.
    pub fn columns(self, start: i64, end: i64) -> Self {
        self.with("Slice", &[start, end, -1].map(|value| self.builder.list(&[value])), Vec::new())
    }

    pub fn gather(self, axis: i64, indices: Self) -> Self {
        self.with("Gather", &[indices], vec![Attribute::int("axis", axis)])
    }

    /// Adds each of a row's `values` to the column that `indices` gives for it.
    pub fn add_at(self, indices: Self, values: Self) -> Self {
        let indices = indices.and("Expand", values.apply("Shape"));
        self.with(
            "ScatterElements",
            &[indices, values],
            vec![Attribute::int("axis", 1), Attribute::text("reduction", "add")],
        )
    }

    /// Zeros with as many rows as this value, `width` wide.
    pub fn zero_rows(self, width: usize) -> Self {
        self.columns(0, 1) * self.builder.constant(self.kind, &[-1], vec![0.0; width])
    }

    /// `[rows, 1]`; the first of equals.
    pub fn largest_column(self) -> Self {
        Self { kind: Type::Int64, ..self.with("ArgMax", &[], vec![Attribute::int("axis", 1)]) }
    }

    /// The `count` least values and their indices; the earlier of equals first.
    pub fn least(self, count: i64) -> [Self; 2] {
        let results = [self.kind, Type::Int64].map(|kind| self.builder.value(kind, None));
        self.builder.node(
            "TopK",
            &[self, self.builder.list(&[count])],
            &results,
            vec![Attribute::int("largest", 0)],
        );
        results
    }

    fn name(&self) -> String {
        self.builder.names.borrow()[self.id].clone()
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),+) => {$(
        impl<'a> ops::$operator for Value<'a> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.and(stringify!($operator), other)
            }
        }

        impl<'a> ops::$operator<f64> for Value<'a> {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.and(stringify!($operator), self.number(other))
            }
        }
    )+};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
