"""Message classes of Google's library, made without protoc."""

from collections.abc import Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format  # type: ignore[import-untyped]

_SCALARS = {name.removeprefix("TYPE_").lower() for name in descriptor_pb2.FieldDescriptorProto.Type.keys()}  # noqa: SIM118


def field(name: str, number: int, kind: str, more: str = "", *, repeated: bool = False) -> str:
    """A field in the text format of descriptors. `kind` is a scalar type, or the name of a message or an enum."""
    typed = f"type: TYPE_{kind.upper()}" if kind in _SCALARS else f"type_name: '{kind}'"
    label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
    return f"field {{ name: '{name}' number: {number} label: {label} {typed} {more} }}"


def proto_file(name: str, body: str, imports: Sequence[Any] = ()) -> Any:
    """The descriptor of a proto3 file in the package `shop`. `imports` are descriptors too."""
    pool = descriptor_pool.DescriptorPool()

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        pool.AddSerializedFile(file.serialized_pb)

    for file in imports:
        add(file)
    proto = descriptor_pb2.FileDescriptorProto(
        name=name, package="shop", syntax="proto3", dependency=[file.name for file in imports]
    )
    text_format.Merge(body, proto)
    pool.AddSerializedFile(proto.SerializeToString())
    return pool.FindFileByName(name)


def message_class(file: Any, name: str) -> Any:
    return message_factory.GetMessageClass(file.pool.FindMessageTypeByName(f"shop.{name}"))
