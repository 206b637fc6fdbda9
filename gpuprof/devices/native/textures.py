"""Makes, fills and reads textures."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuprof.plan.model import Resource


def create_texture(device: Any, resource: Resource) -> Any:
    usage = "TEXTURE_BINDING | RENDER_ATTACHMENT" if resource.drawing else "TEXTURE_BINDING | COPY_SRC | COPY_DST"
    return device.create_texture(
        size=_size(resource),
        dimension=resource.dimension,
        format=resource.format,
        sample_count=resource.samples,
        usage=f"{usage} | STORAGE_BINDING" if resource.storage else usage,
    )


def create_sampler(device: Any, resource: Resource) -> Any:
    addresses = {f"address_mode_{axis}": resource.address for axis in "uvw"}
    filters = dict.fromkeys(("mag_filter", "min_filter"), resource.filter)
    return device.create_sampler(**addresses, **filters, compare=resource.compare or None)


def write_texture(device: Any, texture: Any, resource: Resource, data: Any) -> None:
    # The data is padded to whole words.
    raw = np.frombuffer(data, np.uint8)[: resource.row_bytes * resource.height * resource.layers]
    if resource.drawing:
        _draw(device, texture, resource, raw)
    else:
        device.queue.write_texture({"texture": texture}, raw, _layout(resource), _size(resource))


def read_texture(device: Any, texture: Any, resource: Resource) -> bytes:
    raw = bytes(device.queue.read_texture({"texture": texture}, _layout(resource), _size(resource)))
    return raw.ljust(resource.size_bytes, b"\0")


def _size(resource: Resource) -> tuple[int, int, int]:
    return resource.width, resource.height, resource.layers


def _layout(resource: Resource) -> dict[str, int]:
    return {"bytes_per_row": resource.row_bytes, "rows_per_image": resource.height}


def _draw(device: Any, texture: Any, resource: Resource, raw: Any) -> None:
    is_depth = resource.format.startswith("depth")
    size = (resource.width * resource.samples, resource.height, 1)
    plain_format = "r32float" if is_depth else resource.format
    plain = device.create_texture(size=size, format=plain_format, usage="TEXTURE_BINDING | COPY_DST")
    sample_type = {"uint": "uint", "sint": "sint"}.get(resource.format[-4:], "unfilterable-float")
    entry = {"binding": 0, "visibility": "FRAGMENT", "texture": {"sample_type": sample_type}}
    layout = device.create_bind_group_layout(entries=[entry])
    group = device.create_bind_group(layout=layout, entries=[{"binding": 0, "resource": plain.create_view()}])
    pipeline = _drawing_pipeline(device, resource, layout, is_depth)
    for layer, texels in enumerate(raw.reshape(resource.layers, -1)):
        device.queue.write_texture({"texture": plain}, texels, _layout(resource), size)
        view = texture.create_view(dimension="2d", base_array_layer=layer, array_layer_count=1)
        encoder = device.create_command_encoder()
        if is_depth:
            depth = {"view": view, "depth_clear_value": 0, "depth_load_op": "clear", "depth_store_op": "store"}
            render_pass = encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=depth)
        else:
            colour = {"view": view, "load_op": "clear", "store_op": "store"}
            render_pass = encoder.begin_render_pass(color_attachments=[colour])
        render_pass.set_pipeline(pipeline)
        render_pass.set_bind_group(0, group)
        render_pass.draw(3)
        render_pass.end()
        device.queue.submit([encoder.finish()])


def _drawing_pipeline(device: Any, resource: Resource, layout: Any, is_depth: bool) -> Any:
    module = device.create_shader_module(code=resource.drawing)
    target = {"format": resource.format}
    return device.create_render_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        vertex={"module": module, "entry_point": "cover"},
        fragment={"module": module, "entry_point": "fill", "targets": [] if is_depth else [target]},
        depth_stencil={**target, "depth_write_enabled": True, "depth_compare": "always"} if is_depth else None,
        multisample={"count": resource.samples},
    )
