//! Which route each method of the public API has.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, FieldDescriptor, MessageDescriptor, MethodDescriptor};
use ridgeline_proto::v1;

pub static CONTRACT: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(v1::DESCRIPTORS).expect("the descriptors were built with the program")
});

pub fn all() -> Vec<MethodDescriptor> {
    CONTRACT.services().flat_map(|service| Vec::from_iter(service.methods())).collect()
}

/// `ListPrints` is at `/v1/list-prints`.
pub fn path(method: &MethodDescriptor) -> String {
    let mut path = String::from("/v1/");
    for (place, letter) in method.name().char_indices() {
        if letter.is_ascii_uppercase() && place > 0 {
            path.push('-');
        }
        path.push(letter.to_ascii_lowercase());
    }
    path
}

/// Such a method takes GET as well as POST.
pub fn only_reads(method: &MethodDescriptor) -> bool {
    let name = method.name();
    name.starts_with("List") || name.starts_with("Read") || name.ends_with("Status")
}

/// The field that an upload goes to.
pub fn file_field(request: &MessageDescriptor) -> Option<FieldDescriptor> {
    let is_file = |message: &MessageDescriptor| message.name() == "File";
    request.get_field_by_name("file").filter(|field| field.kind().as_message().is_some_and(is_file))
}
