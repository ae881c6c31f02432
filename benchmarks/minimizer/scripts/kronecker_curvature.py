"""Compares a Kronecker-factored curvature estimate with the exact Fisher matrix of a small classifier."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

SEED = 3
SAMPLES = 96
FEATURES = 12
HIDDEN = 10
CLASSES = 5
DAMPING = 1e-2

np.random.seed(SEED)
torch.manual_seed(SEED)
torch.set_printoptions(precision=3, sci_mode=False)


def make_clusters(samples, features, classes):
    centres = np.random.randn(classes, features) * 2
    labels = np.random.randint(0, classes, samples)
    points = centres[labels] + np.random.randn(samples, features)
    return torch.from_numpy(points), torch.from_numpy(labels)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(FEATURES, HIDDEN)
        self.output = nn.Linear(HIDDEN, CLASSES, bias=False)

    def features(self, x):
        return torch.tanh(self.hidden(x))

    def forward(self, x):
        return self.output(self.features(x))


def fit(model, points, labels, steps=5):
    for _ in range(steps):
        model.zero_grad()
        loss = F.cross_entropy(model(points), labels)
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
    return loss.item()


def covariance(rows):
    return rows.T @ rows / rows.shape[0]


def damped(matrix):
    return matrix + DAMPING * torch.eye(matrix.shape[0], dtype=matrix.dtype)


def last_layer_statistics(model, points, labels):
    activations = model.features(points).detach()
    probabilities = model(points).softmax(dim=1).detach()
    errors = probabilities - F.one_hot(labels, CLASSES)
    return activations, errors


def exact_fisher(activations, errors):
    gradients = torch.einsum("ni,nj->nij", errors, activations).flatten(1)
    return covariance(gradients)


def relative_error(estimate, exact):
    return (torch.linalg.norm(estimate - exact) / torch.linalg.norm(exact)).item()


points, labels = make_clusters(SAMPLES, FEATURES, CLASSES)
model = Classifier().double()
print("loss:", fit(model, points, labels))
print("accuracy:", (model(points).argmax(1) == labels).float().mean().item())

activations, errors = last_layer_statistics(model, points, labels)
fisher = damped(exact_fisher(activations, errors))
input_factor = damped(covariance(activations))
output_factor = damped(covariance(errors))
print("factors:", input_factor.shape, output_factor.shape)
print("error of the estimate:", relative_error(torch.kron(output_factor, input_factor), fisher))

whitening = torch.linalg.cholesky(output_factor).contiguous().t()
half_whitened = torch.kron(whitening, input_factor)
print("condition number:", torch.linalg.cond(half_whitened).item())
