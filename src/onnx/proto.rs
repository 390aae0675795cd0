//! The few messages of ONNX's protobuf schema that an export needs, with the specification's field
//! numbers.

use prost::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Float = 1,
    Int32 = 6,
    Int64 = 7,
    Text = 8,
    Double = 11,
}

#[derive(Clone, PartialEq, Message)]
pub struct Model {
    #[prost(int64, tag = 1)]
    pub ir_version: i64,
    #[prost(string, tag = 2)]
    pub producer_name: String,
    #[prost(string, tag = 3)]
    pub producer_version: String,
    #[prost(message, tag = 7)]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = 8)]
    pub opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = 14)]
    pub metadata_props: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OperatorSet {
    #[prost(int64, tag = 2)]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(string, tag = 2)]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = 1)]
    pub node: Vec<Node>,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, repeated, tag = 5)]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = 11)]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = 12)]
    pub output: Vec<ValueInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = 1)]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub output: Vec<String>,
    #[prost(string, tag = 4)]
    pub op_type: String,
    #[prost(message, repeated, tag = 5)]
    pub attribute: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(int64, optional, tag = 3)]
    pub i: Option<i64>,
    #[prost(string, optional, tag = 4)]
    pub s: Option<String>,
    #[prost(message, tag = 6)]
    pub g: Option<Graph>,
    #[prost(int64, repeated, packed = "false", tag = 8)]
    pub ints: Vec<i64>,
    #[prost(int32, tag = 20)]
    pub kind: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = 1)]
    pub dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub data_type: i32,
    #[prost(string, repeated, tag = 6)]
    pub string_data: Vec<String>,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(bytes, tag = 9)]
    pub raw_data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValueInfo {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, tag = 2)]
    pub kind: Option<TypeInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TypeInfo {
    #[prost(message, tag = 1)]
    pub tensor_type: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    #[prost(int32, tag = 1)]
    pub elem_type: i32,
    #[prost(message, tag = 2)]
    pub shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = 1)]
    pub dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = 1)]
    pub dim_value: Option<i64>,
    #[prost(string, optional, tag = 2)]
    pub dim_param: Option<String>,
}

impl Attribute {
    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.into(), kind: 2, i: Some(value), ..Self::default() }
    }

    pub fn text(name: &str, value: &str) -> Self {
        Self { name: name.into(), kind: 3, s: Some(value.into()), ..Self::default() }
    }

    pub fn graph(name: &str, value: Graph) -> Self {
        Self { name: name.into(), kind: 5, g: Some(value), ..Self::default() }
    }

    pub fn ints(name: &str, values: impl Into<Vec<i64>>) -> Self {
        Self { name: name.into(), kind: 7, ints: values.into(), ..Self::default() }
    }
}

impl ValueInfo {
    /// A side of None is the number of scans.
    pub fn new(name: &str, kind: Type, sides: &[Option<i64>]) -> Self {
        let side = |&side: &Option<i64>| Dimension {
            dim_value: side,
            dim_param: side.is_none().then(|| "scans".into()),
        };
        let tensor_type = TensorType {
            elem_type: kind as i32,
            shape: Some(Shape { dim: sides.iter().map(side).collect() }),
        };
        Self { name: name.into(), kind: Some(TypeInfo { tensor_type: Some(tensor_type) }) }
    }
}
