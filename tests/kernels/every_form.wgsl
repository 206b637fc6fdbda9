// Each form of the grammar, and each kind of typing rule. A name that starts `is_` spells its own type.
requires readonly_and_readwrite_storage_textures, pointer_composite_access;
diagnostic(off, derivative_uniformity);

const_assert LATER > 1;
const LATER = SIZES.y + 1;
const SIZES = vec2(4, 2,);
const गुलाबी: f32 = 0x1.8p1;
@id(3) override GAIN = 2.0;
override COUNT: u32 = 4;

alias Row = array<vec2<f32>, LATER << 1>;
struct Item { @align(16) at: vec3f, @size(8) weight: f32, row: Row, }
struct Job { count: u32, turn: mat2x3f };
struct Ids { @builtin(local_invocation_index) index: u32, @builtin(global_invocation_id) id: vec3u }

@group(0) @binding(0) var<storage, read_write> items: array<Item>;
@group(0) @binding(1) var<uniform> job: Job;
@group(0) @binding(LATER) var picture: texture_2d<i32>;
@group(1) @binding(0) var shadow: texture_depth_2d_array;
@group(1) @binding(1) var volume: texture_storage_3d<r32uint, read_write>;
@group(1) @binding(2) var picker: sampler;
var<workgroup> counts: array<atomic<u32>, COUNT>;
var<workgroup> flag: u32;
var<private> seen = array(1, 2);

@must_use fn bump(p: ptr<function, vec2i>, by: i32) -> i32 {
    (*p).x += by;
    p.y--;
    return p[0] >> 1u;
}

@compute @workgroup_size(SIZES.x, 1,)
fn main(ids: Ids) {
    var pair = vec2(1, 2);
    const HALF = 1 / 2.0;
    let item = &items[ids.id.x];
    let is_f32 = HALF;
    let is_f32_override = GAIN * 2;
    let is_i32 = bump(&pair, 1) + seen[1];
    let is_i32_shift = 1 << ids.index;
    let is_u32 = select(1, 2u, ids.index < job.count);
    let is_u32_length = arrayLength(&items);
    let is_u32_uniform = workgroupUniformLoad(&flag);
    let is_bool = atomicCompareExchangeWeak(&counts[0], 1, 2).exchanged || !true;
    let is_vec2bool = pair < vec2(3);
    let is_vec2f32 = item.row[ids.index].yx;
    let is_vec2f32_row = item.at * job.turn;
    let is_vec3f32 = job.turn * vec2(1, गुलाबी);
    let is_mat3x3f32 = job.turn * transpose(job.turn);
    let is_vec4u32 = vec4(ids.id.xy, 1, bitcast<u32>(is_f32));
    let is_vec3i32 = frexp(item.at).exp;
    let is_arrayf322 = array(1, HALF);
    let is_f32_element = array(1, 2.5)[ids.index];
    let is_vec4i32 = textureLoad(picture, pair, 0);
    let is_f32_depth = textureLoad(shadow, pair, 0, 0);
    let is_vec4f32 = textureGather(shadow, picker, vec2(0.5), 0);
    let is_vec3u32 = textureDimensions(volume);
    let is_Item = Item(vec3f(), 1, Row());
    let is_ptrfunctionvec2i32 = &pair;
    textureStore(volume, ids.id, vec4(1));
    _ = -(-pair.x);
    ;
    for (var i = 0u; i < job.count; i++) { if i == 1 { continue; } else if (i == 2) { break; } else { item.weight *= 2; } }
    for (;;) { break; }
    while pair.x < 3 { var zeroed: i32; pair.x += zeroed + 1; }
    loop {
        let step = 1;
        continuing { pair.y += step; break if pair.y > 9; }
    }
    switch ids.index {
        case 0, 1u: { return; }
        case 2, default { { pair <<= vec2(1u); } }
    }
}
