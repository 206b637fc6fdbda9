// Makes, fills and reads textures, as gpuprof/devices/native/textures.py does.

const extent = ({ width, height, layers }) => [width, height, layers];

function createTexture(device, resource) {
  const { TEXTURE_BINDING, RENDER_ATTACHMENT, COPY_SRC, COPY_DST, STORAGE_BINDING } = GPUTextureUsage;
  const { dimension, format, samples, drawing, storage } = resource;
  const usage = TEXTURE_BINDING | (drawing ? RENDER_ATTACHMENT : COPY_SRC | COPY_DST) | (storage ? STORAGE_BINDING : 0);
  return device.createTexture({ size: extent(resource), dimension, format, sampleCount: samples, usage });
}

function createSampler(device, { filter, address, compare }) {
  const addresses = { addressModeU: address, addressModeV: address, addressModeW: address };
  return device.createSampler({ ...addresses, magFilter: filter, minFilter: filter, compare: compare || undefined });
}

function writeTexture(device, texture, resource, data) {
  if (resource.drawing) drawTexture(device, texture, resource, data);
  else device.queue.writeTexture({ texture }, data, { bytesPerRow: resource.row_bytes, rowsPerImage: resource.height }, extent(resource));
}

async function readTexture(player, texture, resource) {
  const { size_bytes, height, layers, row_bytes } = resource;
  const bytesPerRow = roundUp(row_bytes, 256);
  const padded = await player.download(bytesPerRow * height * layers, (encoder, buffer) =>
    encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow, rowsPerImage: height }, extent(resource)),
  );
  const dense = new Uint8Array(size_bytes);
  for (let y = 0; y < height * layers; y++) dense.set(padded.subarray(y * bytesPerRow, y * bytesPerRow + row_bytes), y * row_bytes);
  return dense;
}

function drawTexture(device, texture, { width, height, layers, samples, format, row_bytes, drawing }, data) {
  const isDepth = format.startsWith("depth");
  const size = [width * samples, height];
  const plain = device.createTexture({ size, format: isDepth ? "r32float" : format, usage: GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST });
  const module = device.createShaderModule({ code: drawing });
  const pipeline = device.createRenderPipeline({
    layout: "auto",
    vertex: { module },
    fragment: { module, targets: isDepth ? [] : [{ format }] },
    depthStencil: isDepth ? { format, depthWriteEnabled: true, depthCompare: "always" } : undefined,
    multisample: { count: samples },
  });
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: plain.createView() }] });
  for (let layer = 0; layer < layers; layer++) {
    device.queue.writeTexture({ texture: plain }, data, { offset: layer * height * row_bytes, bytesPerRow: row_bytes }, size);
    const view = texture.createView({ dimension: "2d", baseArrayLayer: layer, arrayLayerCount: 1 });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginRenderPass({
      colorAttachments: isDepth ? [] : [{ view, loadOp: "clear", storeOp: "store" }],
      depthStencilAttachment: isDepth ? { view, depthClearValue: 0, depthLoadOp: "clear", depthStoreOp: "store" } : undefined,
    });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.draw(3);
    pass.end();
    device.queue.submit([encoder.finish()]);
  }
  plain.destroy();
}
