"""Only for `--speculative-algorithm NGRAM`: SGLang's index kernels and tree attention, in plain torch."""

import ctypes

import torch


def assign_req_to_token_pool_cpu(rows, table, starts, ends, locations, _):
    at = 0
    for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=False):
        table[row, start:end] = locations[at : at + end - start]
        at += end - start


def assign_extend_cache_locs_cpu(rows, table, starts, ends, out, _):
    found = torch.cat(
        [
            table[row, start:end]
            for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=False)
        ]
    )
    out[: len(found)] = found


def fill_accept_out_cache_loc_cpu(accepted, locations, out):
    found = locations[accepted[accepted >= 0].long()]
    out[: len(found)] = found


def copy_all_layer_kv_cache_cpu(pointers, strides, targets, sources):
    moves = [(t, s) for t, s in zip(targets.tolist(), sources.tolist(), strict=False) if t != s]
    for base, size in zip(pointers.tolist(), strides.tolist(), strict=False):
        for target, data in [(t, ctypes.string_at(base + s * size, size)) for t, s in moves]:
            ctypes.memmove(base + target * size, data, size)


def reconstruct_indices_from_tree_mask(mask, lengths, positions, index, child, sibling, count, size):
    from sglang.srt.speculative.ngram_worker import _derive_tree_links

    positions[:] = (mask.view(count, size, size).sum(-1) - 1 + lengths[:, None]).flatten()
    index[:] = torch.arange(count * size).view(count, size)
    child[:], sibling[:] = _derive_tree_links(mask.numpy(), count, size)
    _teach_tree_attention()


def verify_tree_greedy_cpu(
    predicts,
    accept_index,
    accept_token_num,
    candidates,
    retrive_index,
    retrive_next_token,
    retrive_next_sibling,
    target_predict,
):
    wanted = target_predict.flatten().tolist()
    trees = zip(
        *(each.tolist() for each in (candidates, retrive_index, retrive_next_token, retrive_next_sibling)),
        strict=False,
    )
    for row, (tokens, index, child, sibling) in enumerate(trees):
        path, node = [index[0]], child[0]
        while node != -1 and len(path) < accept_index.shape[1]:
            if tokens[node] == wanted[path[-1]]:
                path.append(index[node])
                node = child[node]
            else:
                node = sibling[node]
        for depth, at in enumerate(path):
            predicts[at], accept_index[row, depth] = wanted[at], at
        accept_token_num[row] = len(path) - 1


def _teach_tree_attention():
    from sglang.srt.layers.attention.torch_native_backend import KVWriteLoc, TorchNativeAttnBackend

    if (original := TorchNativeAttnBackend.forward_extend).__module__ == __name__:
        return

    def forward_extend(self, q, k, v, layer, batch, save_kv_cache=True):
        if not batch.forward_mode.is_target_verify():
            return original(self, q, k, v, layer, batch, save_kv_cache)
        pool, size = self.token_to_kv_pool, batch.spec_info.draft_token_num
        pool.set_kv_buffer(layer, KVWriteLoc(batch.out_cache_loc), k, v)
        queries = q.reshape(-1, size, layer.tp_q_head_num, layer.qk_head_dim).transpose(1, 2)
        trees, out = batch.spec_info.custom_mask.view(-1, size, size).bool(), []
        for i, (row, length) in enumerate(
            zip(batch.req_pool_indices.tolist(), batch.seq_lens.tolist(), strict=False)
        ):
            slots = self.req_to_token_pool.req_to_token[row, : length + size].long()
            keys, values = (
                get(layer.layer_id)[slots].transpose(0, 1)[None]
                for get in (pool.get_key_buffer, pool.get_value_buffer)
            )
            mask = torch.cat([trees.new_ones(size, length), trees[i]], 1)
            out.append(
                torch.nn.functional.scaled_dot_product_attention(
                    queries[i : i + 1], keys, values, mask, scale=layer.scaling, enable_gqa=True
                )
            )
        return torch.cat(out).transpose(1, 2).reshape(q.shape)

    TorchNativeAttnBackend.forward_extend = forward_extend
