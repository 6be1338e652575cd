<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>/</loc><changefreq>weekly</changefreq><priority>1.0</priority></url>
  <url><loc>/shop/trowel.html</loc></url>
  <url><loc>/shop/twine.html</loc></url>
  <url><loc>/members/rota.html</loc></url> <!-- robots.txt refuses it -->
</urlset>
