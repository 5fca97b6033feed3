// The count, mean and sum of squared deviations of two samples taken together.
moments pool(moments a, moments b) {
  float count = a.count + b.count, shift = b.mean - a.mean, share = b.count / count;
  return {count, a.mean + shift * share, a.squares + b.squares + shift * shift * a.count * share};
}
