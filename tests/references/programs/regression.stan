// A regression, with any varying intercepts.
functions {
  #include priors.stanfunctions
}
data {
  int family;  // Its place in FAMILIES, in stan.py.
  int N, K, P, G, J;
  matrix[N, K] X;
  vector[N] y, log_exposure;
  array[N] int count, trials;
  array[P] int code;
  vector[P] a, b, lowest, highest;
  matrix[N, J] Z;
  array[J] int batch;
}
parameters {
  vector<lower=lowest, upper=highest>[P] theta;  // The coefficients, then any scale.
  vector<lower=0>[G] spread;
  vector[J] z;
}
model {
  theta ~ priors(code, a, b);
  spread ~ exponential(1);
  z ~ std_normal();
  if (family == 1) count ~ bernoulli_logit_glm(X, 0, theta);
  else {
    vector[N] eta = X * theta[1:K];
    if (J > 0) eta += Z * (spread[batch] .* z);
    if (family == 2) count ~ bernoulli(Phi(eta));
    else if (family == 3) count ~ binomial_logit(trials, eta);
    else if (family == 4) count ~ beta_binomial(trials, inv_logit(eta) * theta[P], inv_logit(-eta) * theta[P]);
    else if (family == 5) count ~ poisson_log(eta + log_exposure);
    else if (family == 6) y ~ normal(eta, theta[P]);
    else y ~ student_t(2, eta, theta[P]);
  }
}
