// A small convolutional network, on TensorFlow.js's WebGPU back end.
importScripts(...["core", "backend-webgpu"].map((name) => `node_modules/@tensorflow/tfjs-${name}/dist/tf-${name}.min.js`));

(async () => {
  tf.env().set("WEBGPU_CPU_FORWARD", false);
  await tf.setBackend("webgpu");
  let seed = 0;
  const random = (...shape) => tf.randomNormal(shape, 0, 0.3, "float32", ++seed);
  const [first, second, dense, bias] = [random(3, 3, 3, 8), random(3, 3, 8, 1), random(8 * 8 * 8, 10), random(10)];
  for (let turn = 0; turn < 3; turn++) {
    const scores = tf.tidy(() => {
      const features = tf.maxPool(tf.relu(tf.conv2d(random(2, 16, 16, 3), first, 1, "same")), 2, 2, "valid");
      const mixed = tf.add(features, tf.tanh(tf.depthwiseConv2d(features, second, 1, "same")));
      const logits = tf.add(tf.matMul(tf.reshape(mixed, [2, -1]), dense), bias);
      return tf.concat([tf.softmax(logits), tf.mean(tf.transpose(mixed, [0, 3, 1, 2]), [2, 3])], 1);
    });
    console.log(`result ${turn} ${await scores.data()}`);
  }
  console.log("result done");
})();
