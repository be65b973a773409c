import torch

from saliency_torch.models.training import OneCycleAdamW


def test_the_optimiser_equals_torchs_adamw_under_one_cycle(device):
    ours = torch.randn(5, device=device, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimiser = OneCycleAdamW([ours], 100, learning_rate=0.05, weight_decay=0.3)
    reference = torch.optim.AdamW([theirs], 0.05, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(reference, 0.05, total_steps=100, pct_start=0.1)
    for target in torch.randn(100, 5, device=device):
        (ours - target).square().sum().backward()
        optimiser.step()
        (theirs - target).square().sum().backward()
        reference.step()
        reference.zero_grad()
        schedule.step()
    torch.testing.assert_close(ours, theirs)
