"""faiss's flat index as the shortlist, on a GPU where faiss-gpu is installed."""

import faiss
import torch
from torch import Tensor

from grids_core.geometry.exact import Shortlist


def faiss_shortlist(pool: Tensor) -> Shortlist:
    index = faiss.IndexFlatL2(pool.shape[1])
    if pool.is_cuda and faiss.get_num_gpus():
        index = faiss.index_cpu_to_gpus_list(index, gpus=[pool.device.index])
    index.add(pool.float().cpu().numpy())

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        squares, found = index.search(queries.float().cpu().numpy(), count)
        return torch.from_numpy(squares).to(pool), torch.from_numpy(found).to(pool.device)

    return shortlist
